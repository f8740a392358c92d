// A core's kernel is traced only when it is new, so all that it depends on must be in the key by which its code is
// found. A kernel is therefore an aggregate, and its key is made of all its members.
#pragma once

#include "runtime/algorithm/group/columns.hpp"

#include <kiln/lang/struct.hpp>
#include <kiln/runtime/traced_kernel.hpp>

#include <boost/preprocessor/repetition/enum_params.hpp>
#include <boost/preprocessor/repetition/repeat_from_to.hpp>

#include <memory_resource>

namespace kiln::detail {

template <class T, std::size_t Most = 20>
constexpr std::size_t member_count() {
    if constexpr (Most == 0 || takes_initialisers<T>(std::make_index_sequence<Most>())) return Most;
    else return member_count<T, Most - 1>();
}

/// Calls `visit` with all members. A wrong count would not compile.
#define KILN_WITH_MEMBERS(z, count, data)                                                                              \
    template <class T, class Visit>                                                                                    \
        requires(member_count<T>() == count)                                                                           \
    void with_members(const T& aggregate, const Visit& visit) {                                                        \
        const auto& [BOOST_PP_ENUM_PARAMS_Z(z, count, member)] = aggregate;                                            \
        visit(BOOST_PP_ENUM_PARAMS_Z(z, count, member));                                                               \
    }
BOOST_PP_REPEAT_FROM_TO(1, 21, KILN_WITH_MEMBERS, ~)
#undef KILN_WITH_MEMBERS

template <class T>
concept Aggregate = std::is_class_v<T> && std::is_aggregate_v<T>;

/// A member of any other type than these does not compile.
class KernelKey {
public:
    template <Aggregate Kernel>
    explicit KernelKey(const Kernel& kernel) {
        words_.reserve(usual_words);
        add(std::bit_cast<std::uintptr_t>(type_signature<Kernel>()));
        add(kernel);
    }

    std::span<const std::uint64_t> words() const { return words_; }

private:
    template <class T>
        requires std::integral<T> || std::is_enum_v<T>
    void add(T number) {
        words_.push_back(static_cast<std::uint64_t>(number));
    }

    template <Aggregate T>
    void add(const T& aggregate) {
        with_members(aggregate, [this](const auto&... members) { (this->add(members), ...); });
    }

    // What is traced is in the tree already.
    template <ScalarType T>
    void add(const Value<T>& /*traced*/) {}
    template <ScalarType T>
    void add(const GlobalPointer<T>& /*traced*/) {}

    void add(const Layout& type) {
        add(type.size);
        add(type.leaves.size());
        for (const Leaf& leaf : type.leaves)
            add(std::uint64_t{leaf.offset} << 32 | leaf.pack << 8 | static_cast<std::uint8_t>(leaf.type));
    }

    void add(const Layout* type) {
        add(type != nullptr);
        if (type != nullptr) add(*type);
    }

    void add(const AnyPointer& array) { add(array.element_type()); }
    void add(const Columns& array) { add_each(array.columns()); }

    template <class T>
    void add(const std::optional<T>& member) {
        add(member.has_value());
        if (member) add(*member);
    }

    template <class T>
    void add(const std::vector<T>& members) {
        add_each(std::span(members));
    }

    template <class T>
    void add_each(std::span<const T> members) {
        add(members.size());
        for (const T& each : members) add(each);
    }

    static constexpr std::size_t usual_words = 128;

    std::array<std::uint64_t, usual_words> on_stack_;  // NOLINT(*-member-init): it is only storage
    std::pmr::monotonic_buffer_resource memory_{on_stack_.data(), sizeof on_stack_};
    std::pmr::vector<std::uint64_t> words_{&memory_};
};

}  // namespace kiln::detail
