"""Reports each result of a unittest.TextTestRunner, which Django's runner uses too."""
import inspect
import os
import re
import sys
import traceback
import unittest

import paddock_report
from paddock_report import Report


def file_of(module_name):
    """Returns a module's file, also if it could not be imported."""
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file:
        return paddock_report.relative(os.path.abspath(file))
    for entry in sys.path:
        file = os.path.join(os.path.abspath(entry), *module_name.split(".")) + ".py"
        if os.path.exists(file):
            return paddock_report.relative(file)
    return module_name


def describe(test):
    """Returns a test's file, its name in that, and its method's name. A failure of a whole module or class has no names."""
    kind = type(test)
    if kind.__module__ == "unittest.loader":
        return file_of(test._testMethodName), "", ""
    if not isinstance(test, unittest.TestCase):
        # It reads like "setUpClass (package.module.Class)".
        owner = re.sub(r".*\((.*)\)$", r"\1", test.id())
        return file_of(owner if owner in sys.modules else owner.rpartition(".")[0]), "", ""
    name = test.id()
    if name.startswith(kind.__module__ + "."):
        name = name[len(kind.__module__) + 1 :]
    return file_of(kind.__module__), name.replace(".", "::", 1), test._testMethodName


def is_never_awaited(test):
    """A plain TestCase only makes the coroutine of an async test, and calls that a success."""
    kind = type(test)
    is_plain = all(getattr(kind, name, 0) is getattr(unittest.TestCase, name, 0) for name in ("__call__", "run", "_callTestMethod"))
    return is_plain and inspect.iscoroutinefunction(getattr(test, test._testMethodName, None))


def narrow(suite):
    """Removes the tests that are not selected."""
    for part in getattr(suite, "subsuites", []):
        narrow(part)
    kept = []
    for test in getattr(suite, "_tests", []):
        if isinstance(test, unittest.BaseTestSuite):
            narrow(test)
            kept.append(test)
            continue
        file, name, key = describe(test)
        if not name or paddock_report.is_selected(file, key):
            kept.append(test)
    suite._tests = kept


def observe(result, report):
    """Has a result object report all that it is told."""

    def add(test, status, error=None):
        file, name, key = describe(getattr(test, "test_case", test))
        # A test with subtests has no result of its own, unless it fails outside them.
        if hasattr(test, "test_case"):
            report.add(file, name, key, "passed")
            message = getattr(test, "_message", None)
            name = paddock_report.subtest_name(name, None if type(message) is object else message, test.params)
        if name or status == "failed":
            report.add(file, name, key, status, format_error(test, error))

    def format_error(test, error):
        if error is None:
            return ""
        try:
            return "%s\n%s" % (test, result._exc_info_to_string(error, test))
        except Exception:
            return "".join(traceback.format_exception_only(*error[:2]))

    def after(method, observer):
        plain = getattr(result, method, None)

        def both(*args):
            plain(*args)
            observer(*args)

        if plain is not None:
            setattr(result, method, both)

    after("addSuccess", lambda test: add(test, "skipped" if is_never_awaited(test) else "passed"))
    after("addFailure", lambda test, error: add(test, "failed", error))
    after("addError", lambda test, error: add(test, "failed", error))
    after("addSkip", lambda test, reason: add(test, "skipped"))
    after("addExpectedFailure", lambda test, error: add(test, "skipped"))
    after("addUnexpectedSuccess", lambda test: add(test, "failed"))
    after("addSubTest", lambda test, subtest, error: add(subtest, "failed" if error else "passed", error))
    return result


def end_with_zero(report):
    """Makes the program's next exit a success. All that has failed is on record."""
    plain_exit = sys.exit

    def exit_with_zero(code=None):
        sys.exit = plain_exit
        if isinstance(code, int) and code != 0 and report.failures > 0:
            report.event(exit=int(code))
        plain_exit(0 if isinstance(code, int) else code)

    sys.exit = exit_with_zero


def run(plain_run, runner, suite):
    report = Report.begin()
    if report is None:
        return plain_run(runner, suite)
    if paddock_report.NARROWED and isinstance(suite, unittest.BaseTestSuite):
        narrow(suite)
    make_result = runner._makeResult
    runner._makeResult = lambda: observe(make_result(), report)
    runner.failfast = False
    try:
        result = plain_run(runner, suite)
    finally:
        del runner._makeResult
        report.end()
    if report.failures > 0 or paddock_report.NARROWED:
        end_with_zero(report)
    return result
