"""What the hooks for pytest and unittest share: the selection, and the file of events."""
import json
import os
import re

DIR = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
INSIDE = "PADDOCK_INSIDE_TEST_RUNNER"

with open(os.path.join(DIR, "settings.json"), encoding="utf-8") as settings_file:
    SETTINGS = json.load(settings_file)
FILES = set(SETTINGS["only"].get("files", []))
KEYS = set(SETTINGS["only"].get("keys", []))
NARROWED = bool(FILES or KEYS)

# A test may have replaced these by the time that its result is written.
dumps, write, getpid, relpath = json.dumps, os.write, os.getpid, os.path.relpath


def relative(file):
    return relpath(str(file), SETTINGS["root"])


def is_selected(file, key):
    return (not FILES or file in FILES) and (not KEYS or key in KEYS)


def subtest_name(name, message, parameters):
    """Names one case of a test, in the same way in every run."""
    words = [str(message)] if message is not None else []
    words += ["%s=%r" % pair for pair in sorted(dict(parameters).items())]
    return "%s[%s]" % (name, re.sub(r" at 0x[0-9a-f]+", "", ", ".join(words))[:200])


class Report:
    """The results of the one runner that is at work in this process."""

    current = None

    @classmethod
    def begin(cls):
        """Returns None for a runner that a test has started."""
        if cls.current is not None or INSIDE in os.environ:
            return None
        cls.current = cls()
        os.environ[INSIDE] = "1"
        return cls.current

    def __init__(self):
        self.pid = getpid()
        self.failures = 0
        self.pause_file = os.path.join(DIR, "pauses", str(self.pid))
        name = os.path.join(DIR, "events", "python-%d.jsonl" % self.pid)
        self.file = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)

    def end(self):
        Report.current = None
        os.environ.pop(INSIDE, None)
        if os.path.exists(self.pause_file):
            os.remove(self.pause_file)

    def pause(self):
        """Says that the files which are opened from now on are only looked at."""
        open(self.pause_file, "w").close()

    def event(self, **fields):
        # A process that a test has forked must not report the remaining tests a second time.
        if getpid() == self.pid:
            write(self.file, (dumps(fields) + "\n").encode())

    def add(self, file, name, key, status, output=""):
        self.event(test=dict(runner="python", suite=file, file=file, name=name, key=key, status=status, output=output))
        if status == "failed":
            self.failures += 1
