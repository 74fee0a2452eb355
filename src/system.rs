//! What the operating system says about cores, memory and disks.

use std::fs;
use std::path::Path;

/// The numbers of the processors that a process may run on; none if the system does not say.
pub(crate) fn allowed_processors(process: u32) -> Vec<usize> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or_default();
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten().collect()
}

/// The bytes that the processes of this job can still get on this machine, within its control groups' limits.
pub(crate) fn available_memory() -> Option<u64> {
    let machine = kilobytes("/proc/meminfo", "MemAvailable:")
        .map(|free| free + kilobytes("/proc/meminfo", "SwapFree:").unwrap_or(0));
    machine.into_iter().chain(control_group_limits()).min()
}

/// The bytes that `ulimit -v` leaves this process for large arrays.
pub(crate) fn available_address_space() -> Option<u64> {
    /// For threads, kernels, HDF5 and the preview, none of which survives a failed allocation.
    const RESERVE: u64 = 48 << 20;
    let limit = rustix::process::getrlimit(rustix::process::Resource::As).current?;
    let left = limit.saturating_sub(kilobytes("/proc/self/status", "VmSize:")?);
    Some(left - RESERVE.min(left / 2))
}

/// The lesser of those two.
pub(crate) fn memory_for_this_process() -> Option<u64> {
    available_memory().into_iter().chain(available_address_space()).min()
}

/// The name of this machine.
pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

fn kilobytes(file: &str, label: &str) -> Option<u64> {
    Some(1024 * first_number(&fs::read_to_string(file).ok()?, label)?)
}

fn first_number(text: &str, label: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

/// Containers and batch schedulers limit memory here, at any level of the hierarchy, in either of its versions.
fn control_group_limits() -> Vec<u64> {
    let mut limits = Vec::new();
    for line in fs::read_to_string("/proc/self/cgroup").unwrap_or_default().lines() {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let limit = |group: &Path| {
            fs::read_to_string(format!("{root}{}/{file}", group.display())).ok()?.trim().parse::<u64>().ok()
        };
        limits.extend(Path::new(group).ancestors().filter_map(limit));
    }
    limits
}

/// The bytes that may still be written to the file system of an existing folder.
pub(crate) fn free_disk_space(folder: &Path) -> Option<f64> {
    let facts = rustix::fs::statvfs(folder).ok()?;
    Some(facts.f_bavail as f64 * facts.f_frsize as f64)
}
