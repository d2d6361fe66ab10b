-- The fused kernels at sizes that cross their blocks, against the textbook formula in float64.
local expect = require "spec.support.expect"
local shell = require "spec.support.shell"
local tg = require "tg"

local nn = tg.nn
local SEED = 11

local function randn(shape, dtype)
  return tg.randn(shape, { device = expect.device }):to(dtype or "float64")
end

local function coins(...) return tg.rand({ ... }, { device = expect.device }):gt(0.3) end

local function textbook(q, k, v, options)
  local group, queries, keys = q.shape[-3] // k.shape[-3], q.shape[-2], k.shape[-2]
  k, v = k:repeat_interleave(group, -3), v:repeat_interleave(group, -3)
  local scores, mask = q:matmul(k.mT) / math.sqrt(q.shape[-1]), options.mask
  if mask and mask.dtype ~= "bool" then scores = scores + mask:to("cpu"):to "float64" end
  local weights = (scores - scores:detach():max(-1, true)):exp()
  if mask and mask.dtype == "bool" then weights = weights * mask:to "cpu" end
  if options.causal then weights = weights:tril(keys - queries) end
  weights = weights / weights:sum(-1, true):clamp_min(1e-100)
  if options.dropout then
    local shape = weights.shape:totable()
    shape[#shape] = math.ceil(keys / 4) * 4
    local draws = tg.rand(shape, { generator = tg.Generator(SEED) }):narrow(-1, 1, keys)
    weights = weights * draws:ge(options.dropout) / (1 - options.dropout)
  end
  return weights:matmul(v)
end

---The result, then the gradients of q, k and v.
local function outcome(attend, inputs, g, options, walk)
  local tracked = {}
  for i = 1, 3 do
    tracked[i] = inputs[i]:detach()
    tracked[i].stop_gradient = false
  end
  options.generator = tg.Generator(SEED)
  local result = attend(tracked[1], tracked[2], tracked[3], options)
  return {
    result,
    table.unpack(tg.autograd.grad(result, tracked, { seeds = g, create_graph = walk })),
  }
end

local function on_host(x) return x:detach():to("cpu"):to "float64" end

local TOLERANCES = { float64 = 1e-13, float32 = 4e-6, float16 = 2 ^ -9, bfloat16 = 2 ^ -6 }

local function expect_textbook(inputs, options, is_recorded)
  local shape, dtype = inputs[1].shape:totable(), inputs[1].dtype
  shape[#shape] = inputs[3].shape[-1]
  local g, exact =
    randn(shape, dtype), { on_host(inputs[1]), on_host(inputs[2]), on_host(inputs[3]) }
  local wanted = outcome(textbook, exact, on_host(g), options)
  for i, given in ipairs(outcome(nn.attention, inputs, g, options, is_recorded)) do
    local miss = ((on_host(given) - wanted[i]):abs():max() / wanted[i]:abs():max()):item()
    assert.equal(dtype, given.dtype)
    assert(
      miss <= TOLERANCES[dtype],
      ("%s, %s: off by %g"):format(({ "result", "q", "k", "v" })[i], dtype, miss)
    )
  end
end

---Sizes are the heads of queries and of keys, L, S, E and Ev.
local function draw(dtype, sizes)
  local heads, key_heads, queries, keys, width, value_width = table.unpack(sizes)
  return {
    randn({ heads, queries, width }, dtype),
    randn({ key_heads, keys, width }, dtype),
    randn({ key_heads, keys, value_width }, dtype),
  }
end

local function plain() return {} end
local function causal() return { causal = true } end

local TRIALS = {
  { "several blocks", { 1, 1, 150, 270, 20, 36 }, plain },
  { "a causal square", { 1, 1, 140, 140, 32, 32 }, causal },
  { "more queries than keys", { 1, 1, 200, 70, 8, 3 }, causal },
  { "grouped heads after a past", { 6, 2, 23, 135, 16, 16 }, causal },
  { "one query", { 3, 3, 1, 131, 75, 109 }, causal },
  { "one query of grouped heads", { 4, 2, 1, 1100, 16, 8 }, causal },
  { "a few queries of many keys", { 2, 1, 10, 1030, 5, 9 }, causal },
  { "one query whose keys are shared out", { 2, 1, 1, 780, 16, 8 }, causal },
  { "wide values whose keys are shared out", { 1, 1, 3, 260, 8, 131 }, causal },
  { "heads that fill a tile", { 1, 1, 70, 135, 64, 64 }, causal },
  { "wide heads", { 1, 1, 19, 37, 136, 150 }, plain },
  { "a bool mask", { 4, 2, 13, 133, 8, 8 }, function() return { mask = coins(4, 13, 133) } end },
  {
    "padded keys",
    { 2, 2, 37, 133, 8, 8 },
    function() return { mask = coins(2, 1, 133), causal = true } end,
  },
  { "hidden queries", { 2, 1, 37, 1030, 4, 4 }, function() return { mask = coins(37, 1) } end },
  {
    "a transposed bias",
    { 2, 1, 37, 133, 8, 8 },
    function(dtype) return { mask = randn({ 133, 37 }, dtype).T } end,
  },
  {
    "a bias for one query",
    { 2, 2, 1, 133, 8, 8 },
    function() return { mask = randn({ 133 }, "float32") } end,
  },
  { "dropout", { 4, 2, 19, 135, 8, 8 }, function() return { dropout = 0.25, causal = true } end },
  { "dropout for one query", { 2, 2, 1, 1031, 8, 8 }, function() return { dropout = 0.5 } end },
}

describe("attention #kernels", function()
  for turn, entry in ipairs(TRIALS) do
    local name, sizes, make_options = table.unpack(entry)
    for _, dtype in ipairs { "float32", "float64", "bfloat16", "float16" } do
      -- The emulated GPU is slow, and its dtypes of one kind share their code.
      local is_large = sizes[4] > 1000 or (dtype == "float64" or dtype == "float16") and turn ~= 4
      local title = ("matches the textbook in %s with %s"):format(dtype, name)
      it(
        title .. (is_large and " #large" or ""),
        function() expect_textbook(draw(dtype, sizes), make_options(dtype)) end
      )
    end
  end

  it(
    "drops the same weights when backward is recorded",
    function()
      expect_textbook(
        draw("float64", { 4, 2, 5, 7, 3, 2 }),
        { dropout = 0.25, causal = true },
        true
      )
    end
  )

  it("takes slices of one projection, and gives heads that merge without a copy", function()
    for _, dtype in ipairs { "float32", "bfloat16" } do
      local heads = randn({ 2, 19, 3, 2, 8 }, dtype):permute(3, 1, 4, 2, 5):unbind()
      expect_textbook(heads, { causal = true })
      assert.is_true(nn.attention(table.unpack(heads)):transpose(2, 3):is_contiguous())
    end
    local dense = randn { 2, 3, 4, 5 }
    assert.is_true(nn.attention(dense, dense, dense):transpose(2, 3):is_contiguous())
  end)

  it("keeps a row's gradient when a huge bias hides all its keys", function()
    local inputs, bias = draw("float32", { 1, 1, 20, 20, 4, 4 }), tg.zeros(20, 1)
    bias[3] = -3e38
    expect_textbook(inputs, { mask = bias:to(expect.device) })
  end)

  it("gives zeros, and no gradient, where -inf hides all keys", function()
    local mask = expect.tensor { { -math.huge }, { 0 } }
    for _, is_recorded in ipairs { false, true } do
      local inputs, g =
        draw("float64", { 1, 1, 2, 3, 2, 2 }), expect.tensor { { { 1, 2 }, { 0, 0 } } }
      local given = outcome(nn.attention, inputs, g, { mask = mask }, is_recorded)
      expect.values({ 0, 0 }, given[1][1][1])
      assert.equal(0, tg.cat({ given[2], given[3], given[4] }, 2):count_nonzero():item())
    end
  end)

  it("joins stretches of keys of which a row sees none", function()
    local places = tg.range(1, 400):reshape(1, 400)
    local mask = tg.cat({ places:le(9), places:gt(390), places:lt(0) }, 1):to(expect.device)
    expect_textbook(draw("float32", { 1, 1, 3, 400, 4, 4 }), { mask = mask, dropout = 0.25 })
  end)

  it("passes a NaN score on, unless it is hidden", function()
    for _, queries in ipairs { 2, 40 } do
      local q, k, v = table.unpack(draw("float32", { 1, 1, queries, 50, 4, 4 }))
      k[{ 1, -1, 2 }] = 0 / 0
      local is_nan = nn.attention(q, k, v, { causal = true }):isnan()[1]
      assert.same({ 4, 4 }, { is_nan[-1]:sum():item(), is_nan:sum():item() })
    end
  end)

  it("copes with scores far apart", function()
    local inputs = draw("float64", { 1, 1, 20, 300, 1, 4 })
    inputs[2] = tg.range(1, 300, { dtype = "float64", device = expect.device }):reshape(1, 300, 1)
      * 50
    expect.near(
      on_host(textbook(on_host(inputs[1]), on_host(inputs[2]), on_host(inputs[3]), {})):totable(),
      nn.attention(table.unpack(inputs)),
      1e-9
    )
  end)

  it("gives the same bits on any number of threads #large", function()
    local threads = tg.get_threads()
    finally(function() tg.set_threads(threads) end)
    for _, sizes in ipairs { { 1, 1, 300, 300, 16, 16 }, { 2, 2, 1, 2100, 64, 64 } } do
      local inputs = draw("float32", sizes)
      local function run_on(count)
        tg.set_threads(count)
        return tg.cat(outcome(nn.attention, inputs, inputs[1], { causal = true, dropout = 0.1 }), 2)
          :tobytes()
      end
      assert.is_true(run_on(1) == run_on(3))
    end
  end)
end)

describe("attention", function()
  it("needs memory in proportion to the sequence, with dropout too", function()
    local run = shell.run_code [[
      local tg = require "tg"
      local function peak()
        return tonumber(io.open("/proc/self/status"):read("a"):match "VmHWM:%s*(%d+)") * 1024
      end
      local function run(length)
        local x = tg.param(tg.randn(length, 4))
        tg.nn.attention(x, x, x, { causal = true, dropout = 0.1 }):sum():backward()
        return peak()
      end
      local before = run(256)
      print((run(4096) - before) / 4096 ^ 2)]]
    assert.is_true(tonumber(run.output) < 0.5) -- bytes for each score
  end)

  it("draws afresh on each call, and drops everything at a rate of 1", function()
    local x = tg.randn(9, 4)
    assert.is_false(
      tg.equal(nn.attention(x, x, x, { dropout = 0.5 }), nn.attention(x, x, x, { dropout = 0.5 }))
    )
    assert.equal(0, nn.attention(x, x, x, { dropout = 1 }):count_nonzero():item())
  end)

  it("refuses what does not fit, and leaves the generator alone", function()
    local z, state = tg.zeros, tg.get_rng_state()
    local function refuses(text, q, k, v, options)
      expect.raises("attention: " .. text, nn.attention, q, k, v, options)
    end
    refuses("needs the shapes [..., L, E]", z(3), z(2, 3), z(2, 3), { dropout = 0.5 })
    refuses("queries and keys differ in width: q is [2, 3], k [2, 4]", z(2, 3), z(2, 4), z(2, 4))
    refuses("keys and values differ in number", z(2, 3), z(2, 3), z(3, 3))
    refuses("the heads of q (dimension -3) must be a multiple", z(3, 2, 1), z(2, 2, 1), z(2, 2, 1))
    refuses("the leading sizes do not broadcast", z(2, 1, 2, 1), z(3, 1, 2, 1), z(2, 1))
    refuses("the leading sizes do not broadcast", z(4, 2, 1), z(2, 2, 1), z(4, 2, 1))
    local x = z(2, 3)
    refuses(
      "a mask of shape [3] does not broadcast to the scores' [2, 2]",
      x,
      x,
      x,
      { mask = z(3) }
    )
    refuses("the mask must be bool or a float, not int64", x, x, x, { mask = tg.tensor(1) })
    refuses("dropout must be a number from 0 to 1, not 2", x, x, x, { dropout = 2 })
    refuses("scale must be a finite number", x, x, x, { scale = math.huge })
    refuses("generator must be a tg.Generator", x, x, x, { dropout = 0.5, generator = {} })
    refuses("v must be a tensor, not nil", x, x)
    assert.is_true(tg.equal(state, tg.get_rng_state()))
  end)
end)
