from erelong.local.template import Template
from templates import TEMPLATE

template = Template(TEMPLATE, "app", {})


def test_throttling_of_the_ledger_and_of_each_index_is_watched():
    table = template.properties("Ledger")
    watched = {
        (metric["MetricName"], *(one["Value"] for one in metric["Dimensions"]))
        for query in template.properties("LedgerThrottled")["Metrics"]
        if (metric := query.get("MetricStat", {}).get("Metric"))
    }
    indexes = [(), *((index["IndexName"],) for index in table["GlobalSecondaryIndexes"])]
    assert watched == {
        (name, table["TableName"], *index)
        for name in ("ReadThrottleEvents", "WriteThrottleEvents")
        for index in indexes
    }


def test_every_alarm_has_an_entry_in_the_runbook():
    runbook = (TEMPLATE.parent / "docs/runbook.md").read_text()
    alarms = template.of_type("AWS::CloudWatch::Alarm")
    assert [name for name in alarms if f"## {name}\n" not in runbook] == []
