"""The functions of src/guard/entry.cpp take exactly the arguments that candor/native.py declares."""

import json

from guarded import run

WRONG_CALLS = """
import inspect, json
from candor import session
from candor.native import Native

def refusal(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except TypeError as error:
        return str(error)

results = {}
for name, function in vars(session.load()).items():
    declared = list(inspect.signature(getattr(Native, name)).parameters)[1:]
    right = dict.fromkeys(declared)
    refusals = [refusal(function, **right, extra=None), refusal(function, None, **right)]
    for left_out in declared:
        rest = {key: None for key in declared if key != left_out}
        refusals += [refusal(function, **rest), refusal(function, **rest, typo=None), refusal(function, None, **rest)]
    results[name] = {"declared": declared, "refusals": refusals}
print(json.dumps([results, [name for name in vars(Native) if not name.startswith("_")]]))
"""


def test_a_missing_extra_misspelt_or_positional_argument_is_refused():
    outcome = run(WRONG_CALLS).succeeded()
    results, declared_functions = json.loads(outcome.stdout)
    assert sorted(results) == sorted(declared_functions)
    for name, result in results.items():
        expected = f"{name}() takes exactly the keyword arguments ({', '.join(result['declared'])})"
        assert {str(text).partition(", but")[0] for text in result["refusals"]} == {expected}
    assert results["step"]["refusals"][2].endswith("was given 0 positional and 2 by keyword")
    assert outcome["findings"] == []


def test_arguments_are_read_by_name_and_any_text_survives():
    script = r"""
    from candor import session
    session.load().limitation(fix="the fix", message="é \0 \udcff end")
    """
    (finding,) = run(script).succeeded()["findings"]
    assert (finding["message"], finding["fix"]) == (r"é \0 \udcff end", "the fix")
