// Moving values between tensors and Lua: numbers, nested lists and strings of bytes.
#include <string.h>

#include "bindings/native.h"
#include "bindings/values.h"
#include "runtime/trace/trace.h"

// Nested lists in ------------------------------------------------------------------------------

typedef struct {
  const char *who;
  tg_shape shape;
  tg_dtype dtype;
  bool is_exact;
  char *next;
  int64_t path[TG_MAX_RANK];
} filler;

static _Noreturn void refuse_entry(lua_State *L, const filler *f, int depth, const char *fault) {
  lua_pushliteral(L, "data");
  for (int i = 0; i < depth; i++) {
    lua_pushfstring(L, "[%I]", (lua_Integer)f->path[i]);
    lua_concat(L, 2);
  }
  tg_raise(L, f->who, "%s %s", lua_tostring(L, -1), fault);
}

// Follows the first entries down, and gives the kind of the first value.
static tg_kind measure(lua_State *L, filler *f, int index) {
  lua_pushvalue(L, index);
  while (lua_istable(L, -1)) {
    if (f->shape.rank == TG_MAX_RANK)
      tg_raise(L, f->who, "lists are nested deeper than the highest rank, %d", TG_MAX_RANK);
    tg_append(&f->shape, (int64_t)lua_rawlen(L, -1));
    lua_rawgeti(L, -1, 1);
    lua_remove(L, -2);
  }
  tg_kind kind = tg_to_scalar(L, -1).kind;
  lua_pop(L, 1);
  return kind;
}

static bool fill_value(lua_State *L, filler *f) {
  tg_scalar value = tg_to_scalar(L, -1);
  if (value.kind == TG_KIND_NONE) {
    const char *advice = tg_test_handle(L, -1, tg_state_of(L)) ? "; use tg.stack or item()" : "";
    refuse_entry(
        L, f, f->shape.rank,
        lua_pushfstring(L, "must be a number or a boolean, not %s%s", tg_type_name(L, -1), advice));
  }
  if (!f->is_exact && value.kind > tg_kind_of(f->dtype)) {
    f->dtype = tg_default_dtype(value.kind);
    return false;
  }
  tg_context *context = &tg_state_of(L)->context;
  if (tg_store_scalar(context, f->next, f->dtype, value) != TG_OK)
    refuse_entry(L, f, f->shape.rank, lua_pushfstring(L, "= %s", context->message));
  f->next += tg_dtype_size(f->dtype);
  return true;
}

// Keys that would lose data in silence: names alone, a position 0, or one beyond a hole.
static bool has_stray_keys(lua_State *L, lua_Integer length) {
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    bool is_stray = lua_isinteger(L, -2) ? lua_tointeger(L, -2) < 1 || lua_tointeger(L, -2) > length
                                         : length == 0;
    if (is_stray) {
      lua_pop(L, 2);
      return true;
    }
  }
  return false;
}

// Stores the value on top. False if it had to raise the dtype, and must start again.
static bool fill(lua_State *L, filler *f, int depth) {
  if (depth == f->shape.rank) return fill_value(L, f);
  lua_Integer length = f->shape.size[depth];
  if (!lua_istable(L, -1) || (lua_Integer)lua_rawlen(L, -1) != length) {
    refuse_entry(
        L, f, depth,
        lua_pushfstring(L, "must be a list of %I entries, like the first beside it", length));
  }
  if (has_stray_keys(L, length))
    refuse_entry(L, f, depth, "must be a list, with keys from 1 and no holes");
  for (lua_Integer i = 1; i <= length; i++) {
    f->path[depth] = i;
    lua_rawgeti(L, -1, i);
    bool is_stored = fill(L, f, depth + 1);
    lua_pop(L, 1);
    if (!is_stored) return false;
  }
  return true;
}

static void allocate(lua_State *L, const char *who, tg_handle *handle, tg_dtype dtype,
                     const tg_shape *shape) {
  tg_context *context = &tg_state_of(L)->context;
  tg_check(L, who, tg_check_shape(context, shape));
  tg_layout layout = tg_dense(shape, TG_ORDER_C);
  tg_tensor_replace(&handle->tensor, NULL);
  TG_ATTEMPT(L, who, tg_tensor_new(&context->cpu, dtype, &layout, &handle->tensor));
}

// Replaces the handle on top by one on `device`.
static tg_handle *move_to(lua_State *L, const char *who, tg_handle *handle, tg_device *device) {
  if (tg_is_host(device)) return handle;
  tg_call call = {.op = TG_OP_to, .attr = {{.integer = handle->tensor->dtype}, {.device = device}}};
  tg_push_call(L, who, &call, &handle);
  tg_tensor_replace(&handle->tensor, NULL);
  lua_remove(L, -2);
  return lua_touserdata(L, -1);
}

tg_handle *tg_push_data(lua_State *L, const char *who, int index, tg_dtype dtype, bool is_exact,
                        tg_device *device) {
  luaL_checkstack(L, TG_MAX_RANK + LUA_MINSTACK, NULL);
  filler f = {.who = who, .is_exact = is_exact};
  tg_kind kind = measure(L, &f, index);
  f.dtype = is_exact ? dtype : tg_promote_with_kind(dtype, kind);
  if (!is_exact && kind == TG_KIND_NONE && dtype == TG_BOOL) f.dtype = TG_FLOAT32;
  tg_handle *handle = tg_push_handle(L, tg_state_of(L));
  lua_pushvalue(L, index);
  do {
    allocate(L, who, handle, f.dtype, &f.shape);
    f.next = tg_data_of(handle->tensor);
  } while (!fill(L, &f, 0));
  lua_pop(L, 1);
  return move_to(L, who, handle, device);
}

// fromtable(who, data, dtype or nil, device)
static int from_table(lua_State *L) {
  const char *who = lua_tostring(L, 1);
  bool is_exact = !lua_isnil(L, 3);
  tg_push_data(L, who, 2, is_exact ? tg_check_dtype(L, who, 3) : TG_BOOL, is_exact,
               tg_check_device(L, who, 4));
  return 1;
}

// Values out -----------------------------------------------------------------------------------

static tg_status read_handle(lua_State *L, const char *who, const void **host) {
  return tg_tensor_read(tg_check_tensor(L, who, 1), host);
}

static const void *read_first_argument(lua_State *L, const char *who) {
  const void *host;
  TG_ATTEMPT(L, who, read_handle(L, who, &host));
  return host;
}

static int item(lua_State *L) {
  const tg_shape *shape = tg_shape_of(tg_check_tensor(L, "item", 1));
  if (tg_count(shape) != 1)
    tg_raise(L, "item", "needs one element, not the shape %s; use totable()",
             tg_shape_text(shape).text);
  const void *host = read_first_argument(L, "item");
  tg_push_scalar(L, tg_load_scalar(host, tg_check_tensor(L, "item", 1)->dtype));
  return 1;
}

static int get(lua_State *L) {
  const char *host = read_first_argument(L, "get");
  const tg_tensor *tensor = tg_check_tensor(L, "get", 1);
  const tg_shape *shape = tg_shape_of(tensor);
  if (lua_gettop(L) - 1 != shape->rank) {
    tg_raise(L, "get", "the shape %s needs %d positions, not %d", tg_shape_text(shape).text,
             shape->rank, lua_gettop(L) - 1);
  }
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t position = tg_check_integer(L, "get", "a position", axis + 2), index;
    tg_check(L, "get",
             tg_resolve_position(tg_context_of(tensor), position, axis, shape->size[axis], &index));
    host = tg_advance(host, tensor->dtype, index * tensor->layout.stride[axis]);
  }
  tg_push_scalar(L, tg_load_scalar(host, tensor->dtype));
  return 1;
}

// The first argument as a dense CPU tensor, in a handle that no finalizer can reach.
static const tg_tensor *bring_to_host(lua_State *L, const char *who) {
  tg_handle *handle = tg_check_handle(L, who, 1);
  tg_check(L, who, tg_check_readable(tg_held(L, who, handle)));
  tg_call to = {.op = TG_OP_to,
                .attr = {{.integer = tg_held(L, who, handle)->dtype},
                         {.device = &tg_state_of(L)->context.cpu}}};
  tg_push_call(L, who, &to, &handle);
  handle = lua_touserdata(L, -1);
  tg_push_call(L, who, &(tg_call){.op = TG_OP_contiguous}, &handle);
  return ((tg_handle *)lua_touserdata(L, -1))->tensor;
}

static void push_values(lua_State *L, const tg_tensor *tensor, int depth, const char **next) {
  if (depth == tensor->layout.shape.rank) {
    tg_push_scalar(L, tg_load_scalar(*next, tensor->dtype));
    *next += tg_dtype_size(tensor->dtype);
    return;
  }
  int64_t length = tensor->layout.shape.size[depth];
  lua_createtable(L, (int)tg_min(length, INT32_MAX), 0);
  for (int64_t i = 1; i <= length; i++) {
    push_values(L, tensor, depth + 1, next);
    lua_rawseti(L, -2, i);
  }
}

// A GPU's tensor keeps a mirror, which is small beside the table.
static int to_table(lua_State *L) {
  if (tg_is_contiguous(&tg_check_tensor(L, "totable", 1)->layout, TG_ORDER_C))
    (void)read_first_argument(L, "totable");
  const tg_tensor *tensor = bring_to_host(L, "totable");
  const char *next = tg_data_of(tensor);
  push_values(L, tensor, 0, &next);
  return 1;
}

// Bytes ----------------------------------------------------------------------------------------

static int to_bytes(lua_State *L) {
  const tg_tensor *tensor = bring_to_host(L, "tobytes");
  lua_pushlstring(L, tg_data_of(tensor), tg_bytes_of(tensor));
  return 1;
}

// frombytes(bytes, dtype): a vector
static int from_bytes(lua_State *L) {
  if (lua_type(L, 1) != LUA_TSTRING)
    tg_raise(L, "frombytes", "expected a string, got %s", tg_type_name(L, 1));
  size_t length;
  const char *bytes = lua_tolstring(L, 1, &length);
  tg_dtype dtype = tg_check_dtype(L, "frombytes", 2);
  int64_t size = tg_dtype_size(dtype);
  if ((int64_t)length % size != 0) {
    tg_raise(L, "frombytes", "%I bytes are not a whole number of %s elements", (lua_Integer)length,
             tg_dtype_names[dtype]);
  }
  tg_handle *handle = tg_push_handle(L, tg_state_of(L));
  allocate(L, "frombytes", handle, dtype, &(tg_shape){1, {(int64_t)length / size}});
  uint8_t *data = memcpy(tg_data_of(handle->tensor), bytes, length);
  for (size_t i = 0; dtype == TG_BOOL && i < length; i++) data[i] = data[i] != 0;
  return 1;
}

void tg_add_data(lua_State *L) {
  static const luaL_Reg functions[] = {{"fromtable", from_table},
                                       {"item", item},
                                       {"get", get},
                                       {"totable", to_table},
                                       {"tobytes", to_bytes},
                                       {"frombytes", from_bytes},
                                       {NULL, NULL}};
  tg_set_functions(L, functions);
}
