// The WENO5-JS flux through one face, written by hand in its cheapest form: it reconstructs differences, applies the
// eigenvectors without forming matrices, and divides once in each reconstruction.
// docs/euler-method.md has the equations.
//
// The including file defines Real with root, magnitude, larger and sign_of, and the macros INLINE and UNROLLED.
// The command line defines FORM and GAMMA.

#define EACH(index, count) UNROLLED for (int index = 0; index < (count); index++)

enum class Form { uniform, curvilinear, given_fluxes };

constexpr Form form = Form::FORM;
constexpr bool is_curved = form != Form::uniform;
constexpr double heat_ratio = GAMMA;
constexpr double epsilon = 1e-6;

constexpr int GHOSTS = 3;
// The face lies between the stencil's points LEFT and RIGHT.
constexpr int POINTS = 6, LEFT = 2, RIGHT = 3;
constexpr int VARIABLES = 5, DENSITY = 0, MOMENTUM = 1, ENERGY = 4;
// These follow the variables in the array of points.
constexpr int INVERSE_DENSITY = 5, PRESSURE = 6, SOUND_SPEED = 7, QUANTITIES = 8;
constexpr int SLOW = 0, ENTROPY = 1, FIRST_SHEAR = 2, SECOND_SHEAR = 3, FAST = 4;

// What a form does not use is never loaded.
struct Point {
    Real q[QUANTITIES];
    Real area[3];
    Real flux[3][VARIABLES];
};

INLINE Real dot(const Real* a, const Real* b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

// Completes the quantities of a point from its variables.
INLINE void derive(Real* q) {
    q[INVERSE_DENSITY] = 1.0 / q[DENSITY];
    q[PRESSURE] = (heat_ratio - 1) * (q[ENERGY] - 0.5 * q[INVERSE_DENSITY] * dot(q + MOMENTUM, q + MOMENTUM));
    q[SOUND_SPEED] = root(heat_ratio * q[PRESSURE] * q[INVERSE_DENSITY]);
}

// The physical flux of a point along any vector.
INLINE void flux_along(const Point& point, const Real* vector, Real* flux) {
    const Real* q = point.q;
    if constexpr (form == Form::given_fluxes) {
        const auto& given = point.flux;
        EACH(v, VARIABLES) flux[v] = vector[0] * given[0][v] + vector[1] * given[1][v] + vector[2] * given[2][v];
    } else {
        flux[DENSITY] = dot(vector, q + MOMENTUM);
        Real velocity = flux[DENSITY] * q[INVERSE_DENSITY];
        flux[ENERGY] = velocity * (q[ENERGY] + q[PRESSURE]);
        EACH(i, 3) flux[MOMENTUM + i] = velocity * q[MOMENTUM + i] + q[PRESSURE] * vector[i];
    }
}

// The face's normal and its two tangents, which on a uniform grid are the axes and cost nothing.
template <int AXIS> struct Frame {
    static constexpr int B = (AXIS + 1) % 3, C = (AXIS + 2) % 3;
    // The tangent for the axis b is e_b - tilt[b] (normal + tilt[AXIS] e_AXIS).
    Real normal[3], tilt[3], area;

    INLINE explicit Frame(const Point* points) {
        if constexpr (is_curved) {
            EACH(i, 3) normal[i] = points[LEFT].area[i] + points[RIGHT].area[i];
            Real length = root(dot(normal, normal)), inverse_length = 1.0 / length;
            area = 0.5 * length;
            EACH(i, 3) normal[i] = normal[i] * inverse_length;
            Real scale = 1.0 / (1.0 + magnitude(normal[AXIS]));
            tilt[B] = normal[B] * scale;
            tilt[C] = normal[C] * scale;
            tilt[AXIS] = sign_of(normal[AXIS]);
        }
    }

    INLINE Real along_normal(const Real* vector) const { return is_curved ? dot(normal, vector) : vector[AXIS]; }

    INLINE void normal_flux(const Point& point, Real velocity, Real* flux) const {
        if constexpr (is_curved) return flux_along(point, normal, flux);
        const Real* q = point.q;
        flux[DENSITY] = q[MOMENTUM + AXIS];
        flux[ENERGY] = velocity * (q[ENERGY] + q[PRESSURE]);
        EACH(i, 3) flux[MOMENTUM + i] = velocity * q[MOMENTUM + i];
        flux[MOMENTUM + AXIS] += q[PRESSURE];
    }

    INLINE void along_tangents(const Real* vector, Real normal_part, Real& first, Real& second) const {
        first = vector[B];
        second = vector[C];
        if constexpr (is_curved) {
            Real common = normal_part + tilt[AXIS] * vector[AXIS];
            first -= tilt[B] * common;
            second -= tilt[C] * common;
        }
    }

    // The vector with these parts along the normal and the tangents.
    INLINE void compose(Real normal_part, Real first, Real second, Real* vector) const {
        vector[AXIS] = normal_part;
        vector[B] = first;
        vector[C] = second;
        if constexpr (is_curved) {
            Real tilted = first * tilt[B] + second * tilt[C], rest = normal_part - tilted;
            vector[AXIS] = rest * normal[AXIS] - tilted * tilt[AXIS];
            vector[B] += rest * normal[B];
            vector[C] += rest * normal[C];
        }
    }
};

// The eigenvectors of the Roe average of the two points beside the face.
template <int AXIS> struct Waves {
    Real velocity[3], enthalpy, kinetic, sound_speed, half_slowness, pressure_scale;

    INLINE Waves(const Real* left, const Real* right) {
        Real ratio = root(right[DENSITY] * left[INVERSE_DENSITY]), share = 1.0 / (1.0 + ratio);
        Real left_weight = share * left[INVERSE_DENSITY], right_weight = share * ratio * right[INVERSE_DENSITY];
        EACH(i, 3) velocity[i] = left_weight * left[MOMENTUM + i] + right_weight * right[MOMENTUM + i];
        enthalpy = left_weight * (left[ENERGY] + left[PRESSURE]) + right_weight * (right[ENERGY] + right[PRESSURE]);
        kinetic = 0.5 * dot(velocity, velocity);
        sound_speed = root((heat_ratio - 1) * (enthalpy - kinetic));
        half_slowness = 0.5 / sound_speed;
        pressure_scale = 2 * (heat_ratio - 1) * half_slowness * half_slowness;
    }

    // The amplitudes in the jump from one vector of variables to another.
    INLINE void split(const Frame<AXIS>& frame, const Real* from, const Real* to, Real* amplitudes) const {
        Real jump[VARIABLES], relative[3];
        EACH(v, VARIABLES) jump[v] = to[v] - from[v];
        Real compression = kinetic * jump[DENSITY] + jump[ENERGY];
        EACH(i, 3) compression -= velocity[i] * jump[MOMENTUM + i];
        compression = pressure_scale * compression;
        EACH(i, 3) relative[i] = jump[MOMENTUM + i] - velocity[i] * jump[DENSITY];
        Real normal_part = frame.along_normal(relative), drift = normal_part * half_slowness;
        amplitudes[SLOW] = compression - drift;
        amplitudes[FAST] = compression + drift;
        amplitudes[ENTROPY] = jump[DENSITY] - 2.0 * compression;
        frame.along_tangents(relative, normal_part, amplitudes[FIRST_SHEAR], amplitudes[SECOND_SHEAR]);
    }

    INLINE void join(const Frame<AXIS>& frame, const Real* amplitudes, Real* sum) const {
        Real sound = amplitudes[SLOW] + amplitudes[FAST], relative[3];
        sum[DENSITY] = sound + amplitudes[ENTROPY];
        Real normal_part = sound_speed * (amplitudes[FAST] - amplitudes[SLOW]);
        frame.compose(normal_part, amplitudes[FIRST_SHEAR], amplitudes[SECOND_SHEAR], relative);
        EACH(i, 3) sum[MOMENTUM + i] = sum[DENSITY] * velocity[i] + relative[i];
        sum[ENERGY] = enthalpy * sound + kinetic * amplitudes[ENTROPY];
        EACH(i, 3) sum[ENERGY] += velocity[i] * relative[i];
    }
};

INLINE Real roughness(Real curvature, Real slope) {
    return 13.0 / 3 * curvature * curvature + (slope * slope + 16 * epsilon);
}

// 24 times the WENO value less the fourth-order central one, from four jumps of twice a split flux, upwind first.
INLINE Real upwind_correction(Real a, Real b, Real c, Real d) {
    Real bend0 = a - b, bend1 = b - c, bend2 = c - d;
    Real rough0 = roughness(bend0, a - 3.0 * b), rough1 = roughness(bend1, b + c);
    Real rough2 = roughness(bend2, 3.0 * c - d);
    Real others0 = rough1 * rough2, others1 = rough0 * rough2, others2 = rough0 * rough1;
    Real weight0 = others0 * others0, weight1 = others1 * others1, weight2 = others2 * others2;
    Real third = bend1 - bend2, weights = weight0 + 6.0 * weight1 + 3.0 * weight2;
    return third - (4.0 * weight0 * (bend0 - bend1) + 6.0 * weight2 * third) / weights;
}

// The correction of one wave by both halves of the Lax-Friedrichs splitting.
INLINE Real wave_correction(const Real (*flux_jumps)[VARIABLES], const Real (*state_jumps)[VARIABLES], int wave,
                            Real speed) {
    Real forward[POINTS - 1], backward[POINTS - 1];
    EACH(j, POINTS - 1) {
        Real damping = speed * state_jumps[j][wave];
        forward[j] = flux_jumps[j][wave] + damping;
        backward[j] = flux_jumps[j][wave] - damping;
    }
    return upwind_correction(forward[0], forward[1], forward[2], forward[3]) -
           upwind_correction(backward[4], backward[3], backward[2], backward[1]);
}

// Adds point j's part of the sixth-order central value of (its own area - the face's) . flux.
template <int AXIS> INLINE void add_metric_term(const Frame<AXIS>& frame, const Point& point, int j, Real* sum) {
    const double weight = j == LEFT || j == RIGHT ? 37.0 / 60 : j == 0 || j == POINTS - 1 ? 1.0 / 60 : -8.0 / 60;
    Real deviation[3], term[VARIABLES];
    EACH(i, 3) deviation[i] = weight * (point.area[i] - frame.area * frame.normal[i]);
    flux_along(point, deviation, term);
    EACH(v, VARIABLES) sum[v] = j == 0 ? term[v] : sum[v] + term[v];
}

template <int AXIS> INLINE void face_flux(const Point* points, Real* result) {
    const Frame<AXIS> frame(points);
    Real fluxes[POINTS][VARIABLES], metric_term[VARIABLES], greatest[3];
    EACH(j, POINTS) {
        const Real* q = points[j].q;
        Real velocity = frame.along_normal(q + MOMENTUM) * q[INVERSE_DENSITY];
        frame.normal_flux(points[j], velocity, fluxes[j]);
        if constexpr (is_curved) add_metric_term(frame, points[j], j, metric_term);
        Real speeds[3] = {velocity - q[SOUND_SPEED], velocity, velocity + q[SOUND_SPEED]};
        EACH(k, 3) greatest[k] = j == 0 ? magnitude(speeds[k]) : larger(greatest[k], magnitude(speeds[k]));
    }

    const Waves<AXIS> waves(points[LEFT].q, points[RIGHT].q);
    Real flux_jumps[POINTS - 1][VARIABLES], state_jumps[POINTS - 1][VARIABLES];
    EACH(j, POINTS - 1) {
        waves.split(frame, fluxes[j], fluxes[j + 1], flux_jumps[j]);
        waves.split(frame, points[j].q, points[j + 1].q, state_jumps[j]);
    }
    Real amplitudes[VARIABLES], correction[VARIABLES];
    EACH(wave, VARIABLES) {
        Real speed = greatest[wave == SLOW ? 0 : wave == FAST ? 2 : 1];
        amplitudes[wave] = wave_correction(flux_jumps, state_jumps, wave, speed);
    }
    waves.join(frame, amplitudes, correction);

    EACH(v, VARIABLES) {
        Real inner = fluxes[LEFT][v] + fluxes[RIGHT][v], outer = fluxes[LEFT - 1][v] + fluxes[RIGHT + 1][v];
        result[v] = 7.0 / 12 * inner - 1.0 / 12 * outer + 1.0 / 24 * correction[v];
        if constexpr (is_curved) result[v] = result[v] * frame.area + metric_term[v];
    }
}
