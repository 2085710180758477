class MindSpeedOpBuilder:
    def __init__(self, name):
        self.name = name

    def load(self, verbose=True):
        raise AssertionError("this would compile")
