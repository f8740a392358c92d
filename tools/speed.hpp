#pragma once

#include <kiln/runtime/device.hpp>

/// Prints each primitive's share of the speed at which the device copies.
void show_speed(kiln::Device device);
