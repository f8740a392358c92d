#pragma once

#include <kiln/array/fusion.hpp>

namespace kiln::detail {

/// A call on stored elements, for the steps that the cores take on arrays of their own.
class StoredCall : public AlgorithmCall {
public:
    StoredCall(const Destination& elements, TypeSignature types, const Plan& layout, Location line)
        : AlgorithmCall{types, elements.size(), *elements.type, *this, layout, line}, elements_(elements) {}
    StoredCall(const StoredCall&) = delete;
    StoredCall& operator=(const StoredCall&) = delete;
    ~StoredCall() = default;

    void operator()(const Cursor& cursor) const;

private:
    Destination elements_;
};

/// Copies each column.
void copy_elements(const Destination& to, const Destination& from);

}  // namespace kiln::detail
