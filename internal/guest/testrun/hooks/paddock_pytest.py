"""A plug-in that reports each of pytest's results. PYTEST_DONT_REWRITE"""
import os
import re

import paddock_report
from paddock_report import Report

NO_TESTS_COLLECTED = 5


def pytest_configure(config):
    results = Report.begin()
    if results is not None:
        config.option.maxfail = 0
        if paddock_report.NARROWED and hasattr(config.option, "dist"):
            # The workers of pytest-xdist collect the tests themselves, and know of no selection.
            config.option.dist = "no"
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(make_plugin(config, results), "paddock-report")


def make_plugin(config, results):
    import pytest

    root = str(getattr(config, "rootpath", None) or config.rootdir)

    def split(node_id):
        """Returns a test's file, its name in that, and its function's name."""
        file, _, name = node_id.partition("::")
        return paddock_report.relative(os.path.join(root, file)), name, name.partition("[")[0].rpartition("::")[2]

    def is_selected(item):
        file, _, key = split(item.nodeid)
        return paddock_report.is_selected(file, key)

    class Plugin:
        def pytest_collection_modifyitems(self, items):
            if paddock_report.NARROWED:
                items[:] = [item for item in items if is_selected(item)]

        def pytest_collectreport(self, report):
            if report.failed:
                results.add(split(report.nodeid)[0], "", "", "failed", str(report.longrepr))

        def pytest_runtest_logreport(self, report):
            file, name, key = split(report.nodeid)
            # A test that pytest collects from a whole file, as a linter's plug-in does, has no name.
            name = name or file
            subtest = getattr(report, "context", None)
            if hasattr(subtest, "kwargs"):
                name = paddock_report.subtest_name(name, subtest.msg, subtest.kwargs)
            if report.failed and re.match(r"contains \d+ failed subtest", str(report.longrepr)):
                results.failures += 1
                results.add(file, name, key, "passed")
            elif report.failed:
                printed = "".join("\n%s:\n%s" % section for section in report.sections)
                results.add(file, name, key, "failed", str(report.longrepr) + printed)
            elif report.skipped:
                results.add(file, name, key, "skipped")
            elif report.passed and report.when == "call":
                results.add(file, name, key, "passed")

        @pytest.hookimpl(hookwrapper=True, trylast=True)
        def pytest_runtestloop(self):
            yield
            results.pause()  # a coverage report reads every source file

        @pytest.hookimpl(trylast=True)
        def pytest_sessionfinish(self, session):
            # A plug-in counts a failure of its own, such as too little coverage, as one more test.
            only_tests_failed = session.exitstatus == 1 and 0 < session.testsfailed <= results.failures
            if only_tests_failed:
                results.event(exit=1)
            if only_tests_failed or paddock_report.NARROWED and session.exitstatus in (1, NO_TESTS_COLLECTED):
                session.exitstatus = 0

        def pytest_unconfigure(self):
            results.end()

    return Plugin()
