//! Telling, without starting MPI, whether `mpirun` or `srun` has started this process.

use crate::{Error, Result};

/// This process's place among those that a launcher has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Launch {
    pub rank: usize,
    /// With some launchers only MPI knows it.
    pub count: Option<usize>,
}

/// The variables that hold the count and the rank, under Open MPI, MVAPICH, MPICH and its kin, and `srun`.
const VARIABLES: [(&str, &str); 4] = [
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
];
/// Cray's PALS, and any other launcher that speaks PMIx, give only the rank.
const RANK_ALONE: [&str; 2] = ["PALS_RANKID", "PMIX_RANK"];

/// Slurm numbers a batch script and an interactive shell as steps just below 2^32.
const SLURM_SPECIAL_STEPS: usize = 0xffff_fff0;

impl Launch {
    pub fn of_this_process() -> Result<Option<Self>> {
        let variable = |name: &str| std::env::var(name).ok()?.parse().ok();
        let found = Self::from_variables(variable, variable("SLURM_PTY_PORT").is_some() && is_typed_into_a_shell());
        match std::env::var("SIM_MPI").unwrap_or_default().as_str() {
            "" => Ok(found),
            "0" => Ok(None),
            "1" => Ok(Some(Self { rank: found.map_or(0, |launch| launch.rank), count: None })),
            other => Err(Error::Usage(format!("SIM_MPI must be 0 or 1, but is {other:?}"))),
        }
    }

    /// A shell from `srun --pty` is task 0 of its step, and the other tasks do not run what is typed into it.
    fn from_variables(variable: impl Fn(&str) -> Option<usize>, is_in_slurm_shell: bool) -> Option<Self> {
        // A batch script has SLURM_NTASKS too, yet a command in it is one process.
        let in_step = variable("SLURM_STEP_ID").is_some_and(|step| step < SLURM_SPECIAL_STEPS)
            || variable("SLURM_PROCID").is_some_and(|rank| rank > 0);
        let names = VARIABLES.into_iter().chain(in_step.then_some(("SLURM_NTASKS", "SLURM_PROCID")));
        // Slurm sets PMI's variables too, but not those of MPICH's own launcher.
        let is_slurms =
            |count: &str| count.starts_with("SLURM") || (count == "PMI_SIZE" && variable("MPI_LOCALNRANKS").is_none());
        let mut names = names.filter(|(count, _)| !(is_in_slurm_shell && is_slurms(count)));
        let counted = names
            .find_map(|(count, rank)| Some(Self { count: Some(variable(count)?), rank: variable(rank).unwrap_or(0) }));
        let rank = RANK_ALONE.into_iter().filter(|_| !is_in_slurm_shell).find_map(&variable);
        counted.or(rank.map(|rank| Self { rank, count: None }))
    }
}

/// The tasks of an `srun` within such a shell inherit its variables, but not its terminal.
fn is_typed_into_a_shell() -> bool {
    let parent = std::fs::read_to_string(format!("/proc/{}/comm", std::os::unix::process::parent_id()));
    std::fs::File::open("/dev/tty").is_ok() && !parent.is_ok_and(|name| name.starts_with("slurmstepd"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(set: &[(&str, usize)], is_in_slurm_shell: bool) -> Option<(usize, Option<usize>)> {
        let variable = |name: &str| Some(set.iter().find(|(known, _)| *known == name)?.1);
        Launch::from_variables(variable, is_in_slurm_shell).map(|launch| (launch.rank, launch.count))
    }

    #[test]
    fn a_batch_script_is_no_launcher_but_srun_is() {
        assert_eq!(launch(&[("SLURM_NTASKS", 8), ("SLURM_PROCID", 0)], false), None);
        assert_eq!(launch(&[("SLURM_NTASKS", 8), ("SLURM_STEP_ID", 4_294_967_290)], false), None);
        assert_eq!(launch(&[("SLURM_NTASKS", 8), ("SLURM_STEP_ID", 0)], false), Some((0, Some(8))));
        assert_eq!(launch(&[("PALS_RANKID", 5)], false), Some((5, None)));
    }

    #[test]
    fn an_interactive_step_is_no_launcher_but_an_mpirun_in_it_is() {
        let step = [("SLURM_STEP_NUM_TASKS", 2), ("SLURM_STEP_ID", 0), ("SLURM_NTASKS", 2), ("PMIX_RANK", 0)];
        assert_eq!(launch(&[&step[..], &[("PMI_SIZE", 2)]].concat(), true), None);
        let mpirun = [&step[..], &[("OMPI_COMM_WORLD_SIZE", 8), ("OMPI_COMM_WORLD_RANK", 3)]].concat();
        assert_eq!([true, false].map(|is_shell| launch(&mpirun, is_shell)), [Some((3, Some(8))); 2]);
    }
}
