"""Stands for MindSpeed's package of builders, so that its modules are tested without it."""

from mindspeed.op_builder.builder import MindSpeedOpBuilder


class AtbOpBuilder(MindSpeedOpBuilder):
    def load(self, verbose=True):
        raise AssertionError("this would look for ATB, and compile")
