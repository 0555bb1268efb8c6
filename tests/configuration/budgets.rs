//! `[budgets]`.

use super::*;

#[test]
fn budgets_are_written_as_people_write_them_and_must_be_workable() {
    for lines in ["memory = '1.5 GiB'", "disk = '2TB'", "connections = 1"] {
        assert!(toml(format!("[budgets]\n{lines}")).is_valid, "{lines}");
    }
    for (lines, expected) in [
        ("budgets.memory = 512", "is not from 1 MiB"),
        ("budgets.memory = 'lots'", "is not a size"),
        ("budgets.disk = '100 MiB'", "is not from 256 MiB"),
        ("budgets.connections = 0", "from 1 to"),
        ("budgets.dsk = '1G'", "unknown key"),
        ("budgets.stop_timeout = '1s'", "belongs at the top"),
        (
            "history_size = '1G'\nbudgets.disk = '1G'",
            "twice history_size",
        ),
        (
            "budgets.disk = '1G'\ncluster = { member = 'a', url = 'postgres://app@db' }",
            "no disk budget",
        ),
    ] {
        let checked = toml(lines);
        let stderr = &checked.stderr;
        assert!(!checked.is_valid && stderr.contains(expected), "{stderr}");
    }
}
