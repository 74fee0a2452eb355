//! The checks. Each panics, or returns a backend's error, if it fails.

pub mod arrays;
pub mod fusion;
pub mod halos;
pub mod in_range;
pub mod large_grids;
pub mod levels;
pub mod operations;
pub mod quiet;
pub mod random_graphs;
pub mod ranks;
pub mod reductions;
pub mod tables;

/// Hands the list of checks to another macro, the most basic first.
#[doc(hidden)]
#[macro_export]
macro_rules! with_each_check {
    ($then:ident) => {
        $then! {
            operations::arithmetic_is_ieee_754_with_subnormals_and_signed_zeros,
            operations::words_casts_and_noise_agree,
            operations::functions_agree_and_constants_fold_to_the_kernels_values,
            operations::fast_math_is_close_and_keeps_the_root_of_zero,
            in_range::random_operands_are_correctly_rounded,
            in_range::operands_beside_a_power_of_two_are_correctly_rounded,
            in_range::reciprocals_next_to_a_tie_are_correctly_rounded,
            in_range::roots_next_to_a_tie_are_correctly_rounded,
            tables::a_number_that_is_no_row_reads_the_first,
            tables::several_tables_are_read_by_the_step_the_layer_and_the_cell,
            halos::every_ghost_is_right_in_corners_and_on_axes_shorter_than_the_halo,
            reductions::sums_are_correctly_rounded_and_extremes_are_exact,
            reductions::a_fault_names_the_first_step_cell_and_component,
            reductions::a_reduction_that_takes_several_kernels_keeps_its_order,
            levels::each_coarse_cell_sums_its_children_and_adds_to_them,
            ranks::parts_of_a_grid_compute_the_bits_of_the_whole,
            fusion::both_forms_of_a_step_give_the_bits_of_its_parts_in_turn,
            quiet::a_front_wakes_the_quiet_cells_that_it_reaches,
            random_graphs::random_graphs_give_the_same_bits_under_every_placement,
            random_graphs::random_balances_give_the_same_bits_when_streamed_or_queued,
            arrays::uploads_take_any_memory_order_with_or_without_the_halo,
            arrays::a_stencil_maps_one_set_of_variables_to_another,
            arrays::a_stencil_takes_numbers_and_its_cell_and_each_axis_its_own_edge,
            large_grids::a_guarded_stencil_beyond_the_cache_gives_the_same_bits,
        }
    };
}
