// The baseline on one core with AVX-512. It goes plane by plane, so that each face is computed once and stays in cache.

#include <immintrin.h>

#include <utility>
#include <vector>

#define INLINE inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

using Real = __m512d;
constexpr int LANES = 8;
INLINE Real root(Real value) { return _mm512_sqrt_pd(value); }
INLINE Real magnitude(Real value) { return _mm512_abs_pd(value); }
INLINE Real larger(Real a, Real b) { return _mm512_max_pd(a, b); }
INLINE Real sign_of(Real value) { return value >= 0 ? _mm512_set1_pd(1) : _mm512_set1_pd(-1); }

#include "face_flux.h"

static_assert(form != Form::given_fluxes, "the operator has no baseline on the CPU");

namespace {

// The fluxes through a run of faces, one variable after the other.
struct Faces {
    long stride;
    std::vector<double> values;

    explicit Faces(long count) : stride(count + LANES), values(VARIABLES * stride) {}
    double* of(int variable) { return values.data() + variable * stride; }
};

// A cube with its ghosts, x running fastest. An array's components lie `stride` apart, with room for a last vector.
struct Arrays {
    long stride;
    double* points;
    const double* areas;
};

void complete_points(Arrays arrays, long count) {
    for (long index = 0; index < count; index += LANES) {
        double* point = arrays.points + index;
        Real q[QUANTITIES];
        EACH(v, VARIABLES) q[v] = _mm512_loadu_pd(point + v * arrays.stride);
        derive(q);
        EACH(k, QUANTITIES) if (k >= VARIABLES) _mm512_storeu_pd(point + k * arrays.stride, q[k]);
    }
}

// The faces above `count` points from `first` on. It runs through the ghosts between rows, so no row has a ragged end.
template <int AXIS> void sweep(Arrays arrays, long step, long first, long count, Faces& faces) {
    double* const out = faces.of(0);
    const long out_stride = faces.stride;
    for (long face = 0; face < count; face += LANES) {
        Point points[POINTS];
        EACH(j, POINTS) {
            long at = first + face + (j - LEFT) * step;
            EACH(k, QUANTITIES) points[j].q[k] = _mm512_loadu_pd(arrays.points + at + k * arrays.stride);
            if constexpr (is_curved) {
                EACH(i, 3) points[j].area[i] = _mm512_loadu_pd(arrays.areas + at + (3 * AXIS + i) * arrays.stride);
            }
        }
        Real flux[VARIABLES];
        face_flux<AXIS>(points, flux);
        EACH(v, VARIABLES) _mm512_storeu_pd(out + face + v * out_stride, flux[v]);
    }
}

}  // namespace

// The sum over the axes of the flux through each cell's upper face less that through its lower one.
extern "C" void net_flux(long cells, long stride, double* points, const double* areas, double* out) {
    const Arrays arrays{stride, points, areas};
    const long row = cells + 2 * GHOSTS, plane = row * row, count = cells * row;
    Faces below(plane), above(plane), within(plane);
    complete_points(arrays, plane * row);
    sweep<2>(arrays, plane, (GHOSTS - 1) * plane + GHOSTS * row, count, below);
    for (long z = GHOSTS; z < cells + GHOSTS; z++) {
        const long first = z * plane + GHOSTS * row;
        sweep<2>(arrays, plane, first, count, above);
        sweep<0>(arrays, 1, first, count, within);
        for (int v = 0; v < VARIABLES; v++) {
            double *net = out + v * stride + first, *upper = above.of(v), *lower = below.of(v), *x = within.of(v);
            for (long i = 1; i < count; i++) net[i] = upper[i] - lower[i] + x[i] - x[i - 1];
        }
        sweep<1>(arrays, row, first - row, count + row, within);
        for (int v = 0; v < VARIABLES; v++) {
            double *net = out + v * stride + first, *y = within.of(v);
            for (long i = 1; i < count; i++) net[i] += y[i + row] - y[i];
        }
        std::swap(below, above);
    }
}
