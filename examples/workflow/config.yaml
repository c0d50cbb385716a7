program: crmscan
samples:  # name: tracks file, relative to the Snakefile or absolute
  eve: ../tracks.yaml
shards: 3
threads: 2
options: []  # for example [--fpr, "0.01"]
