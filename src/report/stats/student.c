#include "report/stats/student.h"

#include <math.h>

/* The regularized incomplete beta function, by its continued fraction and Lentz's method. It
 * converges quickly for x < (a + 1) / (a + b + 2). */
static double beta_fraction(double x, double a, double b) {
    double fraction = 1, c = 1, d = 0;
    for (int step = 1; step < 1000; step++) {
        double m = floor(step / 2.0);
        double term = step % 2 ? -(a + m) * (a + b + m) : m * (b - m);
        term *= x / ((a + step - 1) * (a + step));
        d = 1 / (1 + term * d);
        c = 1 + term / c;
        fraction *= c * d;
        if (fabs(c * d - 1) < 1e-12)
            break;
    }
    return exp(a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)) / (a * fraction);
}

static double both_tails(double t, double freedom) {
    if (freedom > 1e5)
        return erfc(t / M_SQRT2);
    double x = freedom / (freedom + t * t), a = freedom / 2, b = 0.5;
    return x < (a + 1) / (a + b + 2) ? beta_fraction(x, a, b) : 1 - beta_fraction(1 - x, b, a);
}

double pk_student_critical(double alpha, double freedom) {
    double low = 1e-3, high = 1e18;
    while (high > low * (1 + 1e-7)) {
        double middle = sqrt(low * high);
        if (both_tails(middle, freedom) > alpha)
            low = middle;
        else
            high = middle;
    }
    return high;
}
