// The devices' switches and gauges.
#include "bindings/native.h"
#include "bindings/values.h"

static int memory(lua_State *L) {
  tg_memory memory = tg_check_device(L, "memory", 1)->memory;
  lua_newtable(L);
  tg_set_integer(L, "live", (lua_Integer)memory.live);
  tg_set_integer(L, "peak", (lua_Integer)memory.peak);
  tg_set_integer(L, "cached", (lua_Integer)memory.cached);
  return 1;
}

static int empty_cache(lua_State *L) {
  tg_collect_fully(L);
  tg_empty_caches(&tg_state_of(L)->context);
  return 0;
}

static int synchronize(lua_State *L) {
  tg_context *context = &tg_state_of(L)->context;
  for (int i = 0; i < TG_MAX_GPUS; i++) {
    if (context->gpus[i]) tg_check(L, "synchronize", tg_synchronize(context->gpus[i]));
  }
  return 0;
}

static int set_threads(lua_State *L) {
  int64_t threads = tg_check_integer(L, "set_threads", "the count", 1);
  if (threads < 1 || threads > TG_MAX_THREADS)
    tg_raise(L, "set_threads", "the count must be in 1..%d, not %I", TG_MAX_THREADS,
             (lua_Integer)threads);
  tg_state_of(L)->context.cpu.queue.threads = (int)threads;
  return 0;
}

static int get_threads(lua_State *L) {
  lua_pushinteger(L, tg_state_of(L)->context.cpu.queue.threads);
  return 1;
}

// set_tf32(device, flag)
static int set_tf32(lua_State *L) {
  tg_check_device(L, "allow_tf32", 1)->queue.allow_tf32 = lua_toboolean(L, 2);
  return 0;
}

// describe(device): a description and the device's full name; or nil, and why it cannot be used.
static int describe(lua_State *L) {
  tg_context *context = &tg_state_of(L)->context;
  tg_device *device;
  if (tg_find_device(context, luaL_checkstring(L, 1), &device) != TG_OK) {
    lua_pushnil(L);
    lua_pushstring(L, context->message);
    return 2;
  }
  char text[512];
  device->backend->describe(&device->queue, text, sizeof text);
  lua_pushstring(L, text);
  lua_pushstring(L, device->name);
  return 2;
}

void tg_add_devices(lua_State *L) {
  static const luaL_Reg functions[] = {{"memory", memory},           {"empty_cache", empty_cache},
                                       {"synchronize", synchronize}, {"set_threads", set_threads},
                                       {"get_threads", get_threads}, {"set_tf32", set_tf32},
                                       {"describe", describe},       {NULL, NULL}};
  tg_set_functions(L, functions);
}
