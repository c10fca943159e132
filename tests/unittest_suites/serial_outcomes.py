"""Runs its arguments as `python -m unittest` does, and writes each test's id and outcome as JSON."""

import json
import os
import sys
import unittest

outcomes = []


class Recorder(unittest.TextTestResult):
    so_far = 0, 0

    def startTest(self, test):
        super().startTest(test)
        self.so_far = self.tally()

    def stopTest(self, test):
        failed, skipped = (now > before for now, before in zip(self.tally(), self.so_far, strict=True))
        outcomes.append((test.id(), "failed" if failed else "skipped" if skipped else "passed"))
        self.so_far = self.tally()  # Python 3.12.1 does not start a skipped test.
        super().stopTest(test)

    def tally(self):
        return len(self.failures + self.errors + self.unexpectedSuccesses), len(self.skipped)


class Runner(unittest.TextTestRunner):
    resultclass = Recorder


if __name__ == "__main__":
    sys.path[0] = os.getcwd()
    unittest.main(None, argv=["unittest", *sys.argv[2:]], testRunner=Runner, exit=False)
    with open(sys.argv[1], "w") as file:
        json.dump(outcomes, file)
