"""The reference: every public function documents its arguments and its result, and the examples in docstrings run."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

import ital_jax

PACKAGE = Path(ital_jax.__file__).parent
PAGES = (Path(__file__).parent.parent / "docs" / "api").glob("*.md")
DOCUMENTED = sorted(name for page in PAGES for name in re.findall(r"^::: ([a-z_.]+)$", page.read_text(), re.M))
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in PACKAGE.rglob("*.py")
    if ">>>" in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_public_functions_document_their_arguments_and_results(name):
    module, missing = importlib.import_module(name), []
    own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == name and key[0] != "_"]
    for key in getattr(module, "__all__", own):
        if inspect.isfunction(function := getattr(module, key)):
            text, signature = inspect.getdoc(function) or "", inspect.signature(function)
            missing += [
                f"{key}({part})" for part in signature.parameters if not re.search(rf"^ +\**{part}: ", text, re.M)
            ]
            if signature.return_annotation is not None and not re.search("^(Returns|Yields):", text, re.M):
                missing.append(f"the result of {key}")
    assert missing == []


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(name):
    module, runner = importlib.import_module(name), doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(module):
        runner.run(test)
    source = Path(module.__file__).read_text(encoding="utf-8")
    assert (runner.failures, runner.tries) == (0, source.count(">>> "))
