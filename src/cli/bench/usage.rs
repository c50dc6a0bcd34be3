//! A process's memory and CPU time, where there is a `/proc`.

/// Linux reports times in this unit, whatever its own tick is.
const TICK_MS: f64 = 10.0;

pub fn resident_mib(process: u32) -> Option<f64> {
    mib(process, "VmRSS:")
}

pub fn peak_mib(process: u32) -> Option<f64> {
    mib(process, "VmHWM:")
}

/// User and system time, summed over the processes.
pub fn cpu_ms(processes: &[u32]) -> Option<f64> {
    let of_one = |process| ticks(&std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?);
    Some(processes.iter().map(of_one).sum::<Option<f64>>()? * TICK_MS)
}

fn ticks(stat: &str) -> Option<f64> {
    // The program's name, in parentheses, may hold anything.
    let fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.skip(11).take(2).map(|field| field.parse::<f64>().ok()).sum()
}

fn mib(process: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}
