//! Telling, without starting MPI, whether `mpirun` or `srun` has started this process.

/// This process's place among those that a launcher has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Launch {
    pub rank: usize,
    pub count: usize,
}

/// The variables that hold the count and the rank, under Open MPI, MVAPICH, MPICH and its kin, and `srun`.
const VARIABLES: [(&str, &str); 4] = [
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
];

/// Slurm numbers a batch script and an interactive shell as steps just below 2^32.
const SLURM_SPECIAL_STEPS: usize = 0xffff_fff0;

impl Launch {
    pub fn of_this_process() -> Option<Self> {
        Self::from_variables(|name| std::env::var(name).ok()?.parse().ok())
    }

    fn from_variables(variable: impl Fn(&str) -> Option<usize>) -> Option<Self> {
        // A batch script has SLURM_NTASKS too, yet a command in it is one process.
        let in_step = variable("SLURM_STEP_ID").is_some_and(|step| step < SLURM_SPECIAL_STEPS)
            || variable("SLURM_PROCID").is_some_and(|rank| rank > 0);
        let mut names = VARIABLES.into_iter().chain(in_step.then_some(("SLURM_NTASKS", "SLURM_PROCID")));
        names.find_map(|(count, rank)| Some(Self { count: variable(count)?, rank: variable(rank).unwrap_or(0) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_script_is_no_launcher_but_srun_is() {
        let launch =
            |set: &[(&str, usize)]| Launch::from_variables(|name| Some(set.iter().find(|(n, _)| *n == name)?.1));
        assert_eq!(launch(&[("SLURM_NTASKS", 8), ("SLURM_PROCID", 0)]), None);
        assert_eq!(launch(&[("SLURM_NTASKS", 8), ("SLURM_STEP_ID", 4_294_967_290)]), None);
        assert_eq!(launch(&[("SLURM_NTASKS", 8), ("SLURM_STEP_ID", 0)]), Some(Launch { rank: 0, count: 8 }));
        let mpirun_in_a_step = [("SLURM_STEP_NUM_TASKS", 2), ("OMPI_COMM_WORLD_SIZE", 8), ("OMPI_COMM_WORLD_RANK", 3)];
        assert_eq!(launch(&mpirun_in_a_step), Some(Launch { rank: 3, count: 8 }));
    }
}
