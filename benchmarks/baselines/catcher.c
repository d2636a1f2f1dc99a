/* catcher.py in plain scalar C. */
#include <math.h>

enum { RAYS = 7, INNER = 5, MOTORS = 2, GENES = 47, STARTS = 12 };
static const double DT = 0.1, RADIUS = 15, REACH = 220;

typedef struct {
    double inward[RAYS][INNER], recurrent[INNER][INNER], outward[INNER][MOTORS], biases[INNER], taus[INNER];
    double gain, sensory_bias, sensory_tau, motor_bias, motor_tau;
} Network;

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static const double *mirror(const double *genes, double *values, int count, double low, double high) {
    for (int i = 0; i < (count + 1) / 2; i++)
        values[i] = values[count - 1 - i] = (low + high) / 2 + genes[i] * (high - low) / 2;
    return genes + (count + 1) / 2;
}

static double distance(int is_circle, double aside, double above, double sine, double cosine) {
    if (is_circle) {
        double along = aside * sine + above * cosine;
        double square = RADIUS * RADIUS - (aside * aside + above * above - along * along);
        return square < 0 ? INFINITY : along - sqrt(square);
    }
    double a = (above + aside - RADIUS) / (cosine + sine), b = (above - aside - RADIUS) / (cosine - sine);
    double c = (above + aside + RADIUS) / (cosine + sine), d = (above - aside + RADIUS) / (cosine - sine);
    double near = a > b ? a : b, far = c < d ? c : d;
    return near <= far ? near : INFINITY;
}

static double trial(const Network *n, int is_circle, double start) {
    double sines[RAYS], cosines[RAYS], sensory[RAYS] = {0}, inner[INNER] = {0}, motor[MOTORS] = {0};
    double x = 0, height = 275;
    for (int i = 0; i < RAYS; i++) sines[i] = sin((i - 3) * M_PI / 36), cosines[i] = cos((i - 3) * M_PI / 36);
    while (height > 30) {
        double seen[RAYS], outputs[INNER];
        for (int i = 0; i < INNER; i++) outputs[i] = sigmoid(inner[i] + n->biases[i]);
        for (int i = 0; i < RAYS; i++) {
            double length = distance(is_circle, start - x, height, sines[i], cosines[i]) - RADIUS;
            length = length < 0 ? 0 : length > REACH ? REACH : length;
            seen[i] = sigmoid(n->gain * (sensory[i] + n->sensory_bias));
            sensory[i] += DT * (10 * (1 - length / REACH) - sensory[i]) / n->sensory_tau;
        }
        for (int i = 0; i < INNER; i++) {
            double drive = 0;
            for (int j = 0; j < RAYS; j++) drive += seen[j] * n->inward[j][i];
            for (int j = 0; j < INNER; j++) drive += outputs[j] * n->recurrent[j][i];
            inner[i] += DT * (drive - inner[i]) / n->taus[i];
        }
        for (int i = 0; i < MOTORS; i++) {
            double drive = 0;
            for (int j = 0; j < INNER; j++) drive += outputs[j] * n->outward[j][i];
            motor[i] += DT * (drive - motor[i]) / n->motor_tau;
        }
        x += DT * 5 * (sigmoid(motor[1] + n->motor_bias) - sigmoid(motor[0] + n->motor_bias));
        height -= DT * 3;
    }
    double miss = fmin(fabs(x - start), 45) / 45;
    return is_circle ? 1 - miss : miss;
}

void evaluate(const double *genes, long count, double *fitness) {
    for (long g = 0; g < count; g++) {
        Network n;
        genes = mirror(genes, *n.inward, RAYS * INNER, -5, 5);
        genes = mirror(genes, *n.recurrent, INNER * INNER, -5, 5);
        genes = mirror(genes, *n.outward, INNER * MOTORS, -5, 5);
        genes = mirror(genes, n.biases, INNER, -5, 5);
        genes = mirror(genes, n.taus, INNER, 1, 2);
        genes = mirror(genes, &n.gain, 1, 1, 5);
        genes = mirror(genes, &n.sensory_bias, 1, -4, -2);
        genes = mirror(genes, &n.sensory_tau, 1, 1, 2);
        genes = mirror(genes, &n.motor_bias, 1, -5, 5);
        genes = mirror(genes, &n.motor_tau, 1, 1, 2);
        double total = 0;
        for (int t = 0; t < 2 * STARTS; t++) total += trial(&n, t < STARTS, -50 + t % STARTS * 100.0 / (STARTS - 1));
        fitness[g] = total / (2 * STARTS);
    }
}
