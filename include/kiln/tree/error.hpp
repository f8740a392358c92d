#pragma once

#include <stdexcept>

namespace kiln {

/// The base of everything kiln throws. After any of these, the next call works.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A kernel's C++ did something that a trace cannot express.
class TraceError : public Error {
public:
    using Error::Error;
};

/// The sizes, devices or arguments of a call do not fit together.
class LaunchError : public Error {
public:
    using Error::Error;
};

/// A compiler or a driver refused a kernel.
class BuildError : public Error {
public:
    using Error::Error;
};

/// No device has what was asked for.
class Unsupported : public Error {
public:
    using Error::Error;
};

/// A buffer does not fit in the device's memory.
class OutOfMemory : public Error {
public:
    using Error::Error;
};

/// A kernel went wrong while it ran.
class KernelFault : public Error {
public:
    using Error::Error;
};

}  // namespace kiln
