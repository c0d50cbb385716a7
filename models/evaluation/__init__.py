"""Measure a model on labelled data. These names are public, and none needs PyTorch."""

from cisscan.models.evaluation.task import Evaluation, Labels, evaluate

__all__ = ["Evaluation", "Labels", "evaluate"]
