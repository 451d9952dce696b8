// Medians of arrays in which NaN stands for what was not measured.
#pragma once

// These leave NaN out. The caller frees the array.
double *sorted_known(const double *array);
double median_of(const double *array);
double median_of_sorted(const double *sorted);
