//! Restriction and prolongation as fixed kernels. They take their geometry as numbers, so one text serves all levels.

use sim_core::program::Transfer;
use sim_core::{Kernel, Program};

/// The names of the numbers of [`geometry`].
pub(crate) const GEOMETRY: &str = "components, halve_x, halve_y, halve_z, child_x, child_y, child_z, end_x, end_y, end_z, \
    fine_first, fine_row, fine_plane, fine_component, coarse_first, coarse_row, coarse_plane, coarse_component";

/// What both kernels need to know.
pub fn geometry(program: &Program, kernel: Kernel, transfer: &Transfer, alignment: usize) -> Vec<i64> {
    let fields: Vec<_> = program.kernel(kernel).fields().collect();
    let strides = fields.iter().flat_map(|&field| {
        let layout = program.field_layout(field, alignment);
        [layout.index(0, [0; 3]), layout.strides()[1], layout.strides()[2], layout.component_stride()].map(|n| n as i64)
    });
    let axes = [transfer.halvings, transfer.first_child, transfer.end].into_iter().flatten();
    [fields[0].components() as i64].into_iter().chain(axes).chain(strides).collect()
}

/// The statements for one component `c` of the cell `x, y, z`. `fine` and `coarse` point at their fields' cell zero.
pub(crate) fn cell(is_restriction: bool) -> &'static str {
    if is_restriction { RESTRICT } else { PROLONG }
}

const RESTRICT: &str = "
  const i64 fx = (x << halve_x) + child_x, fy = (y << halve_y) + child_y, fz = (z << halve_z) + child_z;
  const i64 i = c * fine_component + fz * fine_plane + fy * fine_row + fx;
  const int two_x = halve_x && fx + 1 < end_x, two_y = halve_y && fy + 1 < end_y, two_z = halve_z && fz + 1 < end_z;
#define ROW(i) (two_x ? fine[i] + fine[(i) + 1] : fine[i])
#define PLANE(i) (two_y ? ROW(i) + ROW((i) + fine_row) : ROW(i))
  coarse[c * coarse_component + z * coarse_plane + y * coarse_row + x] = two_z ? PLANE(i) + PLANE(i + fine_plane) : PLANE(i);
";

const PROLONG: &str = "
  const i64 row = c * coarse_component + ((z - child_z) >> halve_z) * coarse_plane + ((y - child_y) >> halve_y) * coarse_row;
  fine[c * fine_component + z * fine_plane + y * fine_row + x] += coarse[row + ((x - child_x) >> halve_x)];
";

/// A tile function of the `cpu` backend, from the parameter list on. Its row of words holds the geometry.
pub fn tile_function(is_restriction: bool) -> String {
    let numbers: Vec<_> = GEOMETRY.split(", ").enumerate().map(|(n, name)| format!("{name} = words[{n}]")).collect();
    format!(
        "(real *const *arrays, const i64 *words, const i64 *box, real *buffers, u64 *results) {{\n  \
         real *restrict const fine = arrays[0], *restrict const coarse = arrays[1];\n  \
         const i64 {}, x0 = box[0], x1 = box[3];\n  \
         for (i64 c = 0; c < components; c++) for (i64 z = box[2]; z < box[5]; z++) for (i64 y = box[1]; y < box[4]; y++)\n  \
         for (i64 x = x0; x < x1; x++) {{{}  }}\n}}\n",
        numbers.join(", "),
        cell(is_restriction)
    )
}
