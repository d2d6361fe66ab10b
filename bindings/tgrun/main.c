// tgrun: runs Lua scripts as `lua` does, or the REPL, with the tg package built in.
#include <lauxlib.h>
#include <limits.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bindings/package.h"
#include "bindings/tgrun/tgrun.h"
#include "runtime/mpirun.h"
#include "runtime/pool.h"

static const char USAGE[] =
    "usage: tgrun [options] [script [args]]\n"
    "Runs a Lua script in which require \"tg\" gives the tensor library.\n"
    "With no script, it evaluates what you type.\n\n"
    "  -e code         run the code first; may be repeated\n"
    "  -i              go on to the prompt after the script or code\n"
    "  -               read the script from standard input\n"
    "  --              end the options\n"
    "  --inspect file  show what a model or tensor file holds\n"
    "  --info          show the instruction set, threads, OpenBLAS and devices\n"
    "  --version       show the version\n"
    "  --help          show this text\n";

// Running chunks -------------------------------------------------------------------------------

static int add_traceback(lua_State *L) {
  const char *message = lua_tostring(L, 1);
  if (!message && luaL_callmeta(L, 1, "__tostring") && lua_isstring(L, -1)) return 1;
  if (!message) message = lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
  luaL_traceback(L, L, message, 1);
  return 1;
}

// Calls the chunk that was just loaded, and raises whatever went wrong.
static void run_chunk(lua_State *L, int load_status, char **arguments) {
  if (load_status != LUA_OK) lua_error(L);
  lua_pushcfunction(L, add_traceback);
  lua_insert(L, -2);
  int count = 0;
  for (; arguments && arguments[count]; count++) {
    luaL_checkstack(L, 1, "too many arguments");
    lua_pushstring(L, arguments[count]);
  }
  if (tgrun_call_script(L, count, -count - 2) != LUA_OK) lua_error(L);
  lua_pop(L, 1);
}

static void run_code(lua_State *L, const char *code) {
  run_chunk(L, luaL_loadbuffer(L, code, strlen(code), "=(command line)"), NULL);
}

static void prepend_search_path(lua_State *L, const char *field, const char *folder,
                                const char *pattern) {
  lua_getglobal(L, "package");
  luaL_gsub(L, pattern, "!", folder);
  lua_getfield(L, -2, field);
  lua_concat(L, 2);
  lua_setfield(L, -2, field);
  lua_pop(L, 1);
}

static void search_beside(lua_State *L, const char *path) {
  char resolved[PATH_MAX];
  struct stat info;
  bool is_link = lstat(path, &info) == 0 && S_ISLNK(info.st_mode) && realpath(path, resolved);
  const char *script = is_link ? resolved : path;
  const char *slash = strrchr(script, '/');
  const char *folder =
      slash ? lua_pushlstring(L, script, (size_t)(slash - script)) : lua_pushliteral(L, ".");
  prepend_search_path(L, "path", folder, "!/?.lua;!/?/init.lua;");
  prepend_search_path(L, "cpath", folder, "!/?.so;");
  lua_pop(L, 1);
}

// The command line -----------------------------------------------------------------------------

typedef struct {
  char **words;
  int count;
  int script; // its place among the words; `count` if there is none
  bool reads_stdin;
  bool has_action; // other than a script
  bool is_interactive;
  int status;
} command;

static bool is(const char *word, const char *option) { return strcmp(word, option) == 0; }

static bool is_report(const char *word) {
  return is(word, "--help") || is(word, "-h") || is(word, "--version") || is(word, "-v") ||
         is(word, "--info") || is(word, "--inspect");
}

static bool refuse(const char *fault, const char *word) {
  (void)fprintf(stderr, "tgrun: '%s' %s\n%s", word, fault, USAGE);
  return false;
}

static bool parse(command *c) {
  for (c->script = 1; c->script < c->count && c->words[c->script][0] == '-'; c->script++) {
    const char *word = c->words[c->script];
    c->reads_stdin = is(word, "-");
    if (c->reads_stdin || is(word, "--")) {
      c->script += !c->reads_stdin;
      break;
    }
    if (is(word, "-e") && ++c->script == c->count) return refuse("needs code to run", word);
    if (is(word, "--inspect") && ++c->script == c->count) return refuse("needs a file", word);
    if (is(word, "-i")) {
      c->is_interactive = true;
    } else if (word[1] != 'e' && !is_report(word)) {
      return refuse("is not an option", word);
    }
    c->has_action = true;
  }
  return true;
}

// As in lua, the script is arg[0]; with no script, the program is.
static void set_arg(lua_State *L, const command *c) {
  int zero = c->script < c->count ? c->script : 0;
  lua_createtable(L, c->count - zero - 1, zero + 1);
  for (int i = 0; i < c->count; i++) {
    lua_pushstring(L, c->words[i]);
    lua_rawseti(L, -2, i - zero);
  }
  lua_setglobal(L, "arg");
}

// A bad file is no fault in a script, so its error comes without a traceback.
static void inspect(lua_State *L, const char *path) {
  lua_getglobal(L, "print");
  lua_getglobal(L, "require");
  lua_pushliteral(L, "tg.inspect");
  lua_call(L, 1, 1);
  lua_pushstring(L, path);
  lua_call(L, 1, 1);
  lua_call(L, 1, 0);
}

static void run_options(lua_State *L, const command *c) {
  for (int i = 1; i < c->script; i++) {
    const char *word = c->words[i];
    if (word[1] == 'e') run_code(L, word[2] ? word + 2 : c->words[++i]);
    if (is(word, "--help") || is(word, "-h")) (void)fputs(USAGE, stdout);
    if (is(word, "--version") || is(word, "-v")) (void)puts("tg " TG_VERSION " (" LUA_RELEASE ")");
    if (is(word, "--info")) run_code(L, "print(require('tg').info())");
    if (is(word, "--inspect")) inspect(L, c->words[++i]);
  }
}

// Typed code gets a copy of the globals, so that a careless `type = 1` breaks neither tg nor the
// REPL.
static void separate_globals(lua_State *L) {
  static const char COPY[] =
      "local copy = {} for name, value in pairs(_G) do copy[name] = value end "
      "copy._G, package.loaded._G = copy, copy return copy";
  if (luaL_dostring(L, COPY)) lua_error(L);
  tg_replace_globals(L);
}

// The REPL runs the script itself, in order to keep its locals.
static int run_repl(lua_State *L, const command *c) {
  tgrun_survive_interrupts();
  tg_require_module(L, "tg.repl");
  tgrun_push_host(L);
  lua_pushboolean(L, c->is_interactive);
  luaL_checkstack(L, c->count, "too many arguments");
  for (int i = c->script; i < c->count; i++) lua_pushstring(L, c->words[i]);
  lua_call(L, 2 + c->count - c->script, 1);
  return lua_toboolean(L, -1) ? EXIT_SUCCESS : EXIT_FAILURE;
}

// Or a fault that comes after the script's last wait would go unheard.
static void await_gpus(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  if (lua_getfield(L, -1, "tg.native") != LUA_TTABLE) return;
  lua_getfield(L, -1, "synchronize");
  lua_call(L, 0, 0);
}

static int run_command(lua_State *L) {
  command *c = lua_touserdata(L, 1);
  luaL_openlibs(L);
  tg_preload(L);
  tgrun_prepare_interrupts(L);
  set_arg(L, c);
  lua_gc(L, LUA_GCGEN, 0, 0);
  bool has_script = c->script < c->count;
  const char *path = has_script && !c->reads_stdin ? c->words[c->script] : NULL;
  if (path) search_beside(L, path);
  bool has_repl = c->is_interactive || !(has_script || c->has_action);
  if (has_repl) separate_globals(L);
  run_options(L, c);
  if (has_repl) {
    c->status = run_repl(L, c);
  } else if (has_script) {
    run_chunk(L, luaL_loadfile(L, path), c->words + c->script + 1);
  }
  if (!has_repl) await_gpus(L);
  return 0;
}

// A collection frees hundreds of handles at once, far more than malloc keeps at hand.
static void *allocate_from_pool(void *pool, void *block, size_t old_bytes, size_t bytes) {
  return tg_pool_resize(pool, block, old_bytes, bytes);
}

int main(int count, char **words) {
  command c = {.words = words, .count = count};
  if (!parse(&c)) return EXIT_FAILURE;
  tgrun_correct_openblas_core();
  tg_attend_before_exit();
  lua_State *L = luaL_newstate();
  if (!L) {
    (void)fputs("tgrun: out of memory\n", stderr);
    return EXIT_FAILURE;
  }
  static tg_pool pool;
  lua_setallocf(L, allocate_from_pool, &pool);
  lua_pushcfunction(L, run_command);
  lua_pushlightuserdata(L, &c);
  int status = lua_pcall(L, 1, 0, 0);
  if (status != LUA_OK) (void)fprintf(stderr, "tgrun: %s\n", lua_tostring(L, -1));
  lua_close(L);
  return status == LUA_OK ? c.status : EXIT_FAILURE;
}
