//! `[budgets]`: the most memory, disk and connections that the gateway is to use.

use super::table::Table;
use crate::broker::definitions::ManagerDefinition;
use crate::config::diagnostics::Report;
use crate::config::values;

const MIB: u64 = 1024 * 1024;
const PIB: u64 = 1 << 50;
/// The journal's reserves and its open segment take 64 MiB of it, and the history as much.
const DISK_MIN: u64 = 256 * MIB;

pub(super) fn read(
    mut table: Table<'_>,
    is_member: bool,
    manager: &mut ManagerDefinition,
    report: &mut Report,
) {
    let budgets = &mut manager.budgets;
    let memory = table.read("memory", report, |text| values::large_size(text, MIB..=PIB));
    budgets.memory = memory.map(|size| size.value.try_into().unwrap_or(usize::MAX));
    let count = |text: &str| values::number(text, 1..=1_000_000);
    if let Some(count) = table.read("connections", report, count) {
        budgets.connections = count.value as usize;
    }
    let size = |text: &str| values::large_size(text, DISK_MIN..=PIB);
    if is_member {
        let words = "a cluster's messages are in its database, so it has no disk budget";
        table.refuse("disk", report, words);
    } else if let Some(disk) = table.read("disk", report, size) {
        budgets.disk = Some(disk.value);
        if manager.history.bytes as u64 > disk.value / 2 {
            let words = "disk must be at least twice history_size, which no consumer frees";
            report.error(&disk.place, words);
        }
    }
    table.finish(report);
}
