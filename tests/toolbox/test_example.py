import runpy

from tests.support import ROOT


def test_the_warehouse_table_is_right_and_is_the_one_in_its_docstring(capsys):
    example = runpy.run_path(str(ROOT / "examples" / "warehouse.py"), run_name="__main__")
    heading, table = capsys.readouterr().out.split("\n\n")
    assert len(example["ITEMS"]) == 30
    assert heading == "The right count is 19, or 21 with reserved stock."
    assert [line.strip("| ").split(" | ") for line in table.splitlines()[2:]] == [
        ['`include_reserved="false"`', "21", "19", "no answer", "19"],
        ['`min_stock="5"`', "TypeError", "19", "no answer", "19"],
        ['`min_stock="five"`', "TypeError", "no answer", "no answer", "19"],
        ["`min_stock=-1`", "22", "no answer", "no answer", "19"],
        ['`warehouse="a"`', "0", "no answer", "no answer", "19"],
    ]
    assert table in example["__doc__"]


def test_the_approval_example_denies_one_refund_and_fills_the_context(capsys):
    run = runpy.run_path(str(ROOT / "examples" / "approval.py"))["run"]
    assert [(each.denied, each.value) for each in run.outcomes] == [
        (True, None),
        (False, "Refunded 100.00 of order 7 to Ada."),
    ]
    assert "Asked: refund {'order': 7, 'amount': 250" in capsys.readouterr().out
