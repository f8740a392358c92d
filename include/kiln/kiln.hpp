// Everything that a user of kiln needs.
#pragma once

// First, since g++ starts an error with the chain of includes that led to it, and most mistakes end in this file.
#include <kiln/lang/value.hpp>

#include <kiln/algorithm/binary_search.hpp>
#include <kiln/algorithm/by_key.hpp>
#include <kiln/algorithm/extrema.hpp>
#include <kiln/algorithm/fourier.hpp>
#include <kiln/algorithm/launch_while.hpp>
#include <kiln/algorithm/matrix.hpp>
#include <kiln/algorithm/merge.hpp>
#include <kiln/algorithm/permute.hpp>
#include <kiln/algorithm/reduce.hpp>
#include <kiln/algorithm/scan.hpp>
#include <kiln/algorithm/search.hpp>
#include <kiln/algorithm/select.hpp>
#include <kiln/algorithm/sort.hpp>
#include <kiln/algorithm/statistics.hpp>
#include <kiln/algorithm/transform.hpp>
#include <kiln/algorithm/tridiagonal.hpp>
#include <kiln/algorithm/tune.hpp>
#include <kiln/array/along_axis.hpp>
#include <kiln/array/creation.hpp>
#include <kiln/array/images.hpp>
#include <kiln/array/npy.hpp>
#include <kiln/array/operators.hpp>
#include <kiln/array/printing.hpp>
#include <kiln/array/random.hpp>
#include <kiln/array/shaped.hpp>
#include <kiln/array/tiles.hpp>
#include <kiln/array/views.hpp>
#include <kiln/array/zip.hpp>
#include <kiln/lang/atomic.hpp>
#include <kiln/lang/control.hpp>
#include <kiln/lang/debug.hpp>
#include <kiln/lang/function.hpp>
#include <kiln/lang/gradient.hpp>
#include <kiln/lang/group.hpp>
#include <kiln/lang/math.hpp>
#include <kiln/lang/std_math.hpp>
#include <kiln/lang/vec_math.hpp>
#include <kiln/runtime/adjoint.hpp>
#include <kiln/runtime/bundle.hpp>
#include <kiln/runtime/kernel.hpp>
#include <kiln/runtime/mapping.hpp>
#include <kiln/tree/error.hpp>
