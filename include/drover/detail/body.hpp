// Type erasure for task bodies. The loop over a batch is compiled with the body, in the caller's code,
// so a batch costs one indirect call.
#pragma once

#include <drover/task.hpp>

#include <array>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <new>
#include <utility>

namespace drover::detail {

template <class F>
decltype(auto) invoke_body(F& body, Task task) {
  if constexpr (std::invocable<F&, Task>) {
    return std::invoke(body, task);
  } else {
    return std::invoke(body);
  }
}

/// An rvalue as it is, or else a copy: something that the library may move from.
template <class F>
using Movable = std::conditional_t<std::is_same_v<F, std::decay_t<F>>, F&&, std::decay_t<F>>;

struct ObjectType {
  std::size_t size;
  std::size_t alignment;
  void (*move)(void* from, void* to);
  /// Null if there is nothing to do.
  void (*destroy)(void* object);
};

template <class F>
void move_object(void* from, void* to) {
  if constexpr (std::is_trivially_copyable_v<F>) {
    std::memcpy(to, from, sizeof(F));
  } else {
    ::new (to) F(std::move(*static_cast<F*>(from)));
  }
}

template <class F>
inline constexpr ObjectType object_type = {
    sizeof(F), alignof(F), &move_object<F>,
    std::is_trivially_destructible_v<F> ? nullptr : +[](void* object) { static_cast<F*>(object)->~F(); }};

/// The body that all tasks of an array share.
struct ArrayType {
  ObjectType object;
  TaskIndex (*run)(void* body, Cursor& cursor, IndexRange range);
};

template <class F>
TaskIndex run_array(void* body, Cursor& cursor, IndexRange range) {
  F& callable = *static_cast<F*>(body);
  return cursor.run(range, [&](TaskIndex index) {
    static_cast<void>(invoke_body(callable, Task(index, cursor)));
    return true;
  });
}

template <class F>
inline constexpr ArrayType array_type = {object_type<F>, &run_array<F>};

/// One side of a join, which stays on the caller's stack.
struct Branch {
  void (*call)(void* callable);
  void* callable;
};

template <class F>
Branch branch_of(F& callable) {
  return {[](void* erased) { (*static_cast<F*>(erased))(); }, &callable};
}

struct Cell;

/// The body of one task of an open job or a graph.
struct ClosureType {
  ObjectType object;
  bool fits_in_cell;
  void (*call)(void* closure, Task task);
  /// Calls and discards neighbouring cells while they hold this type. The first must have been started.
  TaskIndex (*run)(Cell* first, Cursor& cursor, IndexRange range);
};

/// One closure, or the address of one that is too large.
struct Cell {
  static constexpr std::size_t room = 24;

  [[nodiscard]] void* address(bool in_place) {
    return in_place ? bytes.data() : *std::launder(reinterpret_cast<void**>(bytes.data()));
  }
  void call(Task task) { type->call(address(type->fits_in_cell), task); }
  /// Runs the closure's destructor, unless that has been done.
  void discard() {
    if (type == nullptr || type->object.destroy == nullptr) return;
    type->object.destroy(address(type->fits_in_cell));
    type = nullptr;
  }

  const ClosureType* type;
  alignas(void*) std::array<std::byte, room> bytes;
};

template <class F>
// NOLINTNEXTLINE(misc-redundant-expression): only for some F
inline constexpr bool fits_in_cell = sizeof(F) <= Cell::room && alignof(F) <= alignof(void*);

/// A small closure that is only bytes goes to the library in registers, which saves an indirect call.
using Words = std::array<std::uintptr_t, Cell::room / sizeof(std::uintptr_t)>;

template <class F>
inline constexpr bool travels_as_words = fits_in_cell<F>&& std::is_trivially_copyable_v<F> &&
                                         sizeof(void*) == 8;

// g++ warns of the padding in a closure, which is copied along and never read.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
template <class F>
Words words_of(const F& closure) {
  Words words{};
  std::memcpy(words.data(), std::addressof(closure), sizeof(F));
  return words;
}
#pragma GCC diagnostic pop

template <class F>
void call_closure(void* closure, Task task) {
  static_cast<void>(invoke_body(*std::launder(static_cast<F*>(closure)), task));
}

template <class F>
TaskIndex run_closures(Cell* first, Cursor& cursor, IndexRange range) {
  const ClosureType* const type = first->type;
  return cursor.run(range, [&](TaskIndex index) {
    Cell& cell = first[index - range.begin];
    if (cell.type != type) return false;
    call_closure<F>(cell.address(fits_in_cell<F>), Task(index, cursor));
    if constexpr (!std::is_trivially_destructible_v<F>) cell.discard();
    return true;
  });
}

template <class F>
inline constexpr ClosureType closure_type = {object_type<F>, fits_in_cell<F>, &call_closure<F>,
                                             &run_closures<F>};

}  // namespace drover::detail
