/* Zipf's distribution, exactly and without a table: rejection-inversion, by Hoermann and Derflinger. */
#pragma once

#include <math.h>

#include "random.h"

/* Rank k, from 1 to `ranks`, has the weight k^-exponent. */
struct zipf {
    double exponent, ranks;
    double least_area, most_area;
    double always_accepted;  /* a point no further than this below its rank needs no test */
};

/* The area under x^-exponent from 1 to x, in a form that stays exact near an exponent of 1. */
static inline double zipf_area(const struct zipf *zipf, double x)
{
    double power = 1 - zipf->exponent;
    return power == 0 ? log(x) : expm1(power * log(x)) / power;
}

static inline double zipf_point(const struct zipf *zipf, double area)
{
    double power = 1 - zipf->exponent;
    return exp(power == 0 ? area : log1p(fmax(power * area, -1)) / power);
}

/* Of the area that rounds to a rank, only the top part, as large as the rank's weight, is accepted. */
static inline double zipf_accepted_from(const struct zipf *zipf, double rank)
{
    return zipf_area(zipf, rank + 0.5) - pow(rank, -zipf->exponent);
}

static inline struct zipf zipf_over(uint64_t ranks, double exponent)
{
    struct zipf zipf = {.exponent = exponent, .ranks = ranks};
    zipf.least_area = zipf_accepted_from(&zipf, 1);
    zipf.most_area = zipf_area(&zipf, ranks + 0.5);
    zipf.always_accepted = 2 - zipf_point(&zipf, zipf_accepted_from(&zipf, 2));
    return zipf;
}

/* From 0, the likeliest, to ranks - 1. */
static inline uint64_t zipf_draw(const struct zipf *zipf, uint64_t *stream)
{
    for (;;) {
        double area = zipf->least_area + random_fraction(stream) * (zipf->most_area - zipf->least_area);
        double x = zipf_point(zipf, area);
        double rank = fmin(fmax(floor(x + 0.5), 1), zipf->ranks);
        if (rank - x <= zipf->always_accepted || area >= zipf_accepted_from(zipf, rank))
            return (uint64_t)rank - 1;
    }
}
