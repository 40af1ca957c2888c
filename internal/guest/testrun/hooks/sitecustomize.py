"""Makes pytest and unittest report each test. Python loads this at its start, so it imports nothing until a runner does."""
import os
import sys

HOOKS = os.path.dirname(os.path.abspath(__file__))
PATCHES = {"_pytest.config": "patch_pytest", "unittest.runner": "patch_unittest"}


def load_hook(name):
    """Imports a module from this directory, which a runner may have taken off sys.path."""
    import importlib.util

    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, os.path.join(HOOKS, name + ".py"))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def patch_pytest(config):
    load_hook("paddock_report")
    load_hook("paddock_pytest")
    config.default_plugins += ("paddock_pytest",)


def patch_unittest(runner):
    plain_run = runner.TextTestRunner.run

    def run(self, suite):
        load_hook("paddock_report")
        return load_hook("paddock_unittest").run(plain_run, self, suite)

    runner.TextTestRunner.run = run


class Patcher:
    """An entry of sys.meta_path that patches a runner's module once that has been loaded."""

    def find_spec(self, name, path=None, target=None):
        if name not in PATCHES:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return None
        plain_exec = spec.loader.exec_module

        def exec_module(module):
            plain_exec(module)
            if module.__name__ == name:
                globals()[PATCHES[name]](module)

        spec.loader.exec_module = exec_module
        return spec


def load_hidden_sitecustomize():
    """Loads the module of this name that Python would have, without this directory on its path."""
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


sys.path[:] = [entry for entry in sys.path if entry != HOOKS]
if sys.version_info >= (3, 6) and "PADDOCK_INSIDE_TEST_RUNNER" not in os.environ:
    sys.meta_path.insert(0, Patcher())
load_hidden_sitecustomize()
