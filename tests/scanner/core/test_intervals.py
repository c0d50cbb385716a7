import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.scan import shard_of
from cisscan.scanner.engine.windows import split, tile

sets = st.lists(st.tuples(st.integers(0, 200), st.integers(0, 40)), max_size=8).map(
    lambda pairs: Intervals.of([start for start, _ in pairs], [start + length for start, length in pairs])
)


def bases(intervals):
    return [position for start, end in intervals for position in range(start, end)]


@given(sets, sets)
def test_arithmetic_agrees_with_sets(a, b):
    left, right = set(bases(a)), set(bases(b))
    assert bases(a.merged()) == sorted(left)
    assert bases(a.merged().within(b.merged())) == sorted(left & right)
    assert bases(a.merged().without(b)) == sorted(left - right)
    assert (a.merged().index_of(np.arange(250)) >= 0).tolist() == [at in left for at in range(250)]
    assert a.merged().position_of(np.arange(len(left))).tolist() == sorted(left)


@given(sets, st.integers(1, 60), st.integers(1, 9))
def test_chunks_hold_each_base_and_bin_once(stretches, size, stride):
    stretches = stretches.merged()
    chunks = Intervals.join(*split(stretches, size, stride, 5))
    assert bases(chunks) == bases(stretches)
    assert list(tile(chunks, stride)[0]) == list(tile(stretches, stride)[0])


@given(sets, st.integers(1, 7), st.integers(1, 9))
def test_shards_are_even_and_complete(stretches, count, stride):
    stretches = stretches.merged()
    shards = [shard_of(stretches, index + 1, count, stride) for index in range(count)]
    assert bases(Intervals.join(*shards)) == bases(stretches)
    assert all(abs(shard.bases - stretches.bases / count) <= stride for shard in shards)
