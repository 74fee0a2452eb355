// The baseline on a GPU: a pass that completes the points, then a kernel for each axis that computes each face once.

#define INLINE __device__ __forceinline__
#define UNROLLED _Pragma("unroll")

using Real = double;
INLINE Real root(Real value) { return sqrt(value); }
INLINE Real magnitude(Real value) { return fabs(value); }
INLINE Real larger(Real a, Real b) { return fmax(a, b); }
INLINE Real sign_of(Real value) { return value >= 0 ? 1 : -1; }

#include "face_flux.h"

// gpu.py repeats these numbers, and the layout of Arrays.
constexpr int WARP = 32, THREADS = 128, MARCH = 32;

// A cube of `cells` with its ghosts, x running fastest. An array's components lie `stride` apart.
struct Arrays {
    int cells;
    size_t stride;
    double *points, *areas, *jacobians, *fluxes, *out;
};

// The flux through the face above the point at `index`, whose neighbours along the axis are `step` apart.
template <int AXIS> INLINE void flux_above(const Arrays& arrays, size_t index, size_t step, Real* flux) {
    Point points[POINTS];
    EACH(j, POINTS) {
        size_t at = index + j * step - LEFT * step;
        EACH(k, QUANTITIES) points[j].q[k] = arrays.points[at + k * arrays.stride];
        if constexpr (is_curved) {
            // The operator is given metrics, which are the areas over the volume.
            Real volume = form == Form::given_fluxes ? 1 / arrays.jacobians[at] : 1;
            EACH(i, 3) points[j].area[i] = arrays.areas[at + (3 * AXIS + i) * arrays.stride] * volume;
        }
        if constexpr (form == Form::given_fluxes) {
            EACH(i, 3) EACH(v, VARIABLES) {
                points[j].flux[i][v] = arrays.fluxes[at + (VARIABLES * i + v) * arrays.stride];
            }
        }
    }
    face_flux<AXIS>(points, flux);
}

// The operator keeps the axes apart, and the solver sums them.
template <int AXIS> INLINE void store(const Arrays& arrays, size_t index, const Real* upper, const Real* lower) {
    constexpr bool is_apart = form == Form::given_fluxes;
    EACH(v, VARIABLES) {
        double* out = arrays.out + index + (is_apart ? VARIABLES * AXIS + v : v) * arrays.stride;
        *out = is_apart || AXIS == 0 ? upper[v] - lower[v] : upper[v] - lower[v] + *out;
    }
}

// A thread takes MARCH cells along y or z, and keeps each face for the next cell.
template <int AXIS> INLINE void march(const Arrays& arrays) {
    int x = blockIdx.x * THREADS + threadIdx.x, first = blockIdx.z * MARCH;
    if (x >= arrays.cells) return;
    size_t row = arrays.cells + 2 * GHOSTS, plane = row * row;
    size_t step = AXIS == 1 ? row : plane, sideways = AXIS == 1 ? plane : row;
    size_t index = x + GHOSTS + (blockIdx.y + GHOSTS) * sideways + (first - 1 + GHOSTS) * step;
    Real upper[VARIABLES], lower[VARIABLES] = {};
#pragma unroll 1
    for (int cell = first - 1; cell < min(first + MARCH, arrays.cells); cell++, index += step) {
        flux_above<AXIS>(arrays, index, step, upper);
        if (cell >= first) store<AXIS>(arrays, index, upper, lower);
        EACH(v, VARIABLES) lower[v] = upper[v];
    }
}

extern "C" __global__ void complete_points(Arrays arrays) {
    size_t row = arrays.cells + 2 * GHOSTS, index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (index >= row * row * row) return;
    Real q[QUANTITIES];
    EACH(v, VARIABLES) q[v] = arrays.points[index + v * arrays.stride];
    derive(q);
    EACH(k, QUANTITIES) if (k >= VARIABLES) arrays.points[index + k * arrays.stride] = q[k];
}

// A warp takes 32 faces of a plane, running on through the ghosts between rows, and so serves 31 cells.
extern "C" __global__ void __launch_bounds__(THREADS) sweep_x(Arrays arrays) {
    int row = arrays.cells + 2 * GHOSTS, lane = threadIdx.x % WARP;
    int warp = int(blockIdx.x) * (THREADS / WARP) + int(threadIdx.x) / WARP;
    // Lanes beyond the plane stay on its last ghost, since all must take part in the shuffle.
    int in_plane = min(warp * (WARP - 1) + lane, arrays.cells * row - 1), x = in_plane % row;
    size_t index = (size_t(blockIdx.y + GHOSTS) * row + GHOSTS) * row + in_plane;
    Real upper[VARIABLES], lower[VARIABLES];
    flux_above<0>(arrays, index, 1, upper);
    EACH(v, VARIABLES) lower[v] = __shfl_up_sync(~0u, upper[v], 1);
    if (lane > 0 && x >= GHOSTS && x < row - GHOSTS) store<0>(arrays, index, upper, lower);
}

extern "C" __global__ void __launch_bounds__(THREADS) sweep_y(Arrays arrays) { march<1>(arrays); }
extern "C" __global__ void __launch_bounds__(THREADS) sweep_z(Arrays arrays) { march<2>(arrays); }
