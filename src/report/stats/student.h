/* Critical values of Student's t distribution. */
#ifndef PK_REPORT_STATS_STUDENT_H
#define PK_REPORT_STATS_STUDENT_H

/* The t that |T| exceeds with the chance `alpha`. `freedom` is at least 1, need not be whole, and is INFINITY for the
 * normal distribution. */
double pk_student_critical(double alpha, double freedom);

#endif
