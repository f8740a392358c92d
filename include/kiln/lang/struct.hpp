#pragma once

#include <kiln/lang/composite.hpp>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <boost/preprocessor/punctuation/comma_if.hpp>
#include <boost/preprocessor/punctuation/remove_parens.hpp>
#include <boost/preprocessor/seq/for_each_i.hpp>
#include <boost/preprocessor/variadic/size.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>

#include <cstddef>

/// As a base of `StructTag` it makes lookup search the global namespace too, for a `KILN_STRUCT` that stands there.
struct KilnGlobalLookup {};

namespace kiln::detail {

template <class T>
struct StructTag : KilnGlobalLookup {};

struct AnyMember {
    /// Never called. Clang wants a body where `T` has no linkage.
    template <class T>
    operator T() const {
        __builtin_unreachable();
    }
};

template <class T, std::size_t... K>
constexpr bool takes_initialisers(std::index_sequence<K...>) {
    return std::is_aggregate_v<T> && requires { T{Each<AnyMember, K>{}...}; };
}

template <class T, std::size_t Listed, class... Member>
constexpr bool check_struct() {
    static_assert(!takes_initialisers<T>(std::make_index_sequence<Listed + 1>{}),
                  "kiln: KILN_STRUCT must list every member of the struct");
    static_assert((StorableType<Member> && ...), "kiln: each member must be a number, an enum, a Vec, a std::array, or "
                                                 "a struct that an earlier KILN_STRUCT names");
    static_assert(std::is_trivially_copyable_v<T> && std::is_standard_layout_v<T>,
                  "kiln: a struct in a kernel must be plain data");
    static_assert(((alignof(Member) <= alignof(T)) && ...), "kiln: a struct in a kernel cannot be packed");
    return true;
}

template <class T>
    requires std::is_class_v<T> && requires { kiln_describe(StructTag<T>{}); }
struct Parts<T> {
    using Description = decltype(kiln_describe(StructTag<T>{}));
    using Members = typename Description::Members;
    using Types = typename Description::Types;

    static constexpr auto leaves = []<class... Member>(TypeList<Member...>) {
        constexpr auto offsets = Description::offsets();
        constexpr bool is_in_order = [](const auto& all) {
            for (std::size_t k = 1; k < all.size(); ++k)
                if (all[k] < all[k - 1]) return false;
            return true;
        }(offsets);
        static_assert(is_in_order, "kiln: KILN_STRUCT must list the members in the order of their declaration");
        return join_leaves<Member...>(offsets);
    }(Types{});

    template <class Object, class F>
    static constexpr decltype(auto) unpack(Object& object, const F& f) {
        const auto on_members = [&](auto... member) -> decltype(auto) { return f(object.*member...); };
        if constexpr (StorableType<std::remove_const_t<Object>>)
            return boost::hana::unpack(Description::plain(), on_members);
        else return boost::hana::unpack(Description::traced(), on_members);
    }
};

}  // namespace kiln::detail

#define KILN_DETAIL_EACH(macro, ...) BOOST_PP_SEQ_FOR_EACH_I(macro, , BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))
#define KILN_DETAIL_TYPE(r, unused, k, name) BOOST_PP_COMMA_IF(k) decltype(KilnPlain::name)
#define KILN_DETAIL_DECLARE(r, unused, k, name) ::kiln::Value<decltype(KilnPlain::name)> name;
#define KILN_DETAIL_TAKE(r, unused, k, name)                                                                           \
    BOOST_PP_COMMA_IF(k) name(::kiln::detail::Access::take<::kiln::Value<decltype(KilnPlain::name)>>(kiln_next))
#define KILN_DETAIL_PLAIN(r, unused, k, name) BOOST_PP_COMMA_IF(k) & KilnPlain::name
#define KILN_DETAIL_TRACED(r, unused, k, name) BOOST_PP_COMMA_IF(k) & KilnTraced::name
#define KILN_DETAIL_OFFSET(r, unused, k, name) BOOST_PP_COMMA_IF(k) offsetof(KilnPlain, name)

/// Lets kernels hold a struct, with the host's layout: `KILN_STRUCT(Body, position, mass);`
///
/// Write it in the struct's namespace or the global one, and list every member, in order. For a template, write
/// `template <class T> KILN_STRUCT(Range<T>, low, high);`, and put a name with commas in parentheses.
#define KILN_STRUCT(Name, ...)                                                                                         \
    [[maybe_unused]] inline auto kiln_describe(::kiln::detail::StructTag<BOOST_PP_REMOVE_PARENS(Name)>) {              \
        using KilnPlain = BOOST_PP_REMOVE_PARENS(Name);                                                                \
        static_assert(::kiln::detail::check_struct<KilnPlain, BOOST_PP_VARIADIC_SIZE(__VA_ARGS__),                     \
                                                   KILN_DETAIL_EACH(KILN_DETAIL_TYPE, __VA_ARGS__)>());                \
        /* This catches a member left out of a struct that is no aggregate. */                                         \
        static_cast<void>([](KilnPlain& kiln_plain) { [[maybe_unused]] auto& [__VA_ARGS__] = kiln_plain; });           \
        struct KilnTraced {                                                                                            \
            explicit KilnTraced(const ::kiln::detail::Operand*& kiln_next)                                             \
                : KILN_DETAIL_EACH(KILN_DETAIL_TAKE, __VA_ARGS__) {}                                                   \
            KILN_DETAIL_EACH(KILN_DETAIL_DECLARE, __VA_ARGS__)                                                         \
        };                                                                                                             \
        struct KilnDescription {                                                                                       \
            using Members [[maybe_unused]] = KilnTraced;                                                               \
            using Types [[maybe_unused]] = ::kiln::detail::TypeList<KILN_DETAIL_EACH(KILN_DETAIL_TYPE, __VA_ARGS__)>;  \
            static constexpr auto offsets() { return std::array{KILN_DETAIL_EACH(KILN_DETAIL_OFFSET, __VA_ARGS__)}; }  \
            static constexpr auto plain() {                                                                            \
                return boost::hana::make_basic_tuple(KILN_DETAIL_EACH(KILN_DETAIL_PLAIN, __VA_ARGS__));                \
            }                                                                                                          \
            static constexpr auto traced() {                                                                           \
                return boost::hana::make_basic_tuple(KILN_DETAIL_EACH(KILN_DETAIL_TRACED, __VA_ARGS__));               \
            }                                                                                                          \
        };                                                                                                             \
        return KilnDescription{};                                                                                      \
    }                                                                                                                  \
    static_assert(true)
