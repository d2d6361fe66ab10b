-- The GPU against the CPU, on shapes chosen to reach each path of the GPU's own kernels. The CPU is
-- held to independent references in spec/ops.
local card = require "spec.cuda.card"
local tg = require "tg"

if not card.is_tested then return end

local TOLERANCES = { float64 = 1e-12, float32 = 1e-5, float16 = 2e-3, bfloat16 = 1.6e-2 }
local FLOATS = { "float16", "bfloat16", "float32", "float64" }
local NUMBERS = { "uint8", "int8", "int16", "int32", "int64", table.unpack(FLOATS) }
local DTYPES = { "bool", table.unpack(NUMBERS) }

local function random(shape, dtype)
  if TOLERANCES[dtype] then return tg.randn(shape, { dtype = dtype }) end
  return tg.randint(0, dtype == "bool" and 1 or 100, shape, { dtype = dtype })
end

-- A float's error is measured against the largest result, since sums cancel.
local function agree(f, ...)
  local copies = {}
  for i, x in ipairs { ... } do
    copies[i] = x:to "cuda"
  end
  local found, expected = f(table.unpack(copies)), f(...)
  assert.equal("cuda:0", found.device)
  assert.equal(expected.dtype, found.dtype)
  assert.equal(expected.shape, found.shape)
  local tolerance = TOLERANCES[expected.dtype]
  if not tolerance then return assert.is_true(tg.equal(expected, found:to "cpu")) end
  expected, found = expected:to "float64", found:to("cpu"):to "float64"
  local error, scale = (found - expected):abs():max():item(), expected:abs():max():item()
  assert(error <= tolerance * scale, ("%s: off by %g in %g"):format(expected.shape, error, scale))
end

local function each_dtype(title, dtypes, check)
  for _, dtype in ipairs(dtypes) do
    it(title .. " in " .. dtype, function()
      tg.seed(1)
      check(dtype)
    end)
  end
end

describe("the GPU agrees with the CPU #device", function()
  each_dtype("on packed, broadcast, unaligned and strided elements", DTYPES, function(dtype)
    local x, y = random({ 37, 48 }, dtype), random({ 37, 48 }, dtype)
    agree(tg.add, x, y)
    agree(tg.lt, x, y)
    agree(function(a, b) return a * b[1] end, x, y)
    agree(function(a, b) return a * b[{ {}, { 1, 1 } }] end, x, y)
    agree(function(a, b) return a[{ {}, { 1, 43 } }] + b[{ {}, { 2, 44 } }] end, x, y)
    agree(function(a, b) return a[{ { -1, 1, -1 } }]:maximum(b.T:contiguous().T) end, x, y)
    agree(function(a, b) return tg.where(a:gt(b), a, 1) end, x, y)
    agree(tg.add, x, random({ 48 }, "float32"))
  end)

  each_dtype("on operands of mixed dtypes", DTYPES, function(dtype)
    local x, y = random({ 9, 48 }, dtype), random({ 9, 48 }, "float32")
    local mask = random({ 9, 48 }, "bool")
    agree(tg.mul, x, mask)
    agree(tg.where, mask, x, y)
    agree(function(m, a) return tg.where(m[{ {}, { 1, 1 } }], a, a[1]) end, mask, x)
    agree(function(a, b) return a[{ {}, { 2, 44 } }] * b[{ {}, { 1, 43 } }] end, x, y)
    agree(tg.logical_and, x, mask)
    agree(function(a, b) return a:clone().T:lt_(b.T) end, x, y)
    agree(function(a, b) return b:to("bfloat16"):add_(a) end, x, y)
  end)

  each_dtype("on transposing copies", DTYPES, function(dtype)
    agree(function(x) return x:transpose(2, 3):contiguous() end, random({ 3, 70, 33 }, dtype))
  end)

  each_dtype("on conversions", DTYPES, function(dtype)
    for _, target in ipairs(DTYPES) do
      agree(function(x) return x:to(target) end, (tg.rand(5, 13) * 100):to(dtype))
    end
  end)

  each_dtype("on reductions by teams and in pieces", NUMBERS, function(dtype)
    for _, shape in ipairs { { 70001, 1 }, { 2, 40000 }, { 9000, 3 }, { 600, 40 }, { 300, 7 } } do
      local x = random(shape, dtype)
      for _, name in ipairs { "sum", "max", "argmin", "norm", "all", "count_nonzero" } do
        agree(function(t) return t[name](t, 1) end, x)
        agree(function(t) return t[name](t, 2) end, x)
      end
      agree(function(t) return t:var(1, { correction = 0 }) end, x)
      agree(function(t) return t:std(2, { correction = 0 }) end, x)
      agree(function(t) return t.T:argmax() end, x)
    end
    agree(function(t) return t:sum { 1, 3 } end, random({ 20, 3, 64 }, dtype))
    agree(function(t) return t:mean(2) end, random({ 3, 50, 8 }, dtype))
    agree(function(t) return t:argmin(2) end, tg.full({ 2, 64 }, math.huge):to(dtype))
  end)

  each_dtype("on scans of several levels", DTYPES, function(dtype)
    agree(function(x) return x:cumsum(1) end, random({ 33001 }, dtype))
    agree(function(x) return x:cumsum(2) end, random({ 3, 1025, 5 }, dtype))
    for _, shape in ipairs { { 70, 3 }, { 9, 600 }, { 2, 4099 } } do
      agree(function(x) return x:cumsum(2) end, random(shape, dtype))
    end
    agree(function(x) return x:cumprod(1) end, (tg.randint(0, 1, { 1100, 2 }) * 2 - 1):to(dtype))
  end)

  each_dtype("on each way to sort, and searches of many blocks", DTYPES, function(dtype)
    local x = random({ 3, 1100 }, dtype)
    agree(function(t) return t:argsort(2, true) end, x)
    agree(function(t) return t:topk(2, 1) end, x)
    if TOLERANCES[dtype] then
      x:set(2, 900, 0 / 0):set(2, 40, 0 / 0):set(3, 5, 0.0):set(3, 7, -0.0):set(3, 9, -math.huge)
    elseif dtype:find "^int" then
      x:sub_(50)
    end
    agree(function(t) return t:argsort(2) end, x)
    agree(function(t) return t[{ {}, { 1, 100 } }]:argsort(2, true) end, x)
    agree(function(t) return select(2, t:topk(5)) end, x)
    agree(function(t) return select(2, t:topk(20)) end, x)
    agree(function(t) return select(2, t:kthvalue(3)) end, x)
    agree(function(t) return select(2, t:median(2)) end, x)
    agree(function(t) return t:argsort(2) end, random({ 2, 33000 }, dtype))
    agree(function(t) return t[1]:sort():searchsorted(t, { right = true }) end, x)
    agree(tg.nonzero, random({ 9001 }, dtype):gt(0):to(dtype))
  end)

  each_dtype("on small and large products", NUMBERS, function(dtype)
    for _, size in ipairs { { 17, 65, 33 }, { 70, 1100, 40 }, { 1, 1100, 1 }, { 40, 1100, 1 } } do
      local a, b = random({ size[1], size[2] }, dtype), random({ size[2], size[3] }, dtype)
      agree(tg.matmul, a, b)
      agree(tg.matmul, a:contiguous "F", b:contiguous "F")
      agree(tg.linear, a, b.T:contiguous(), random({ size[3] }, dtype))
    end
    local a, b = random({ 2, 3, 5, 1100 }, dtype), random({ 3, 1100, 4 }, dtype)
    agree(tg.matmul, a, b)
    agree(function(x, y) return x:matmul(y[{ { -1, 1, -1 } }]) end, a, b)
  end)

  each_dtype("on gathers and on scatters with repeated indices", DTYPES, function(dtype)
    -- Twelve rows fill whole words; an atomic add reads the word round a narrow element.
    for _, width in ipairs { 16, 7 } do
      local x, source = random({ 12, width }, dtype), random({ 300, width }, dtype)
      local rows, cells = tg.randint(1, 12, { 300 }), tg.randint(1, 12, { 300, width })
      agree(function(t, i) return t:index_select(1, i) end, x, rows)
      agree(function(t, i) return t:gather(1, i) end, x, cells)
      agree(function(t, i, s) return t:index_copy(1, i, s) end, x, rows, source)
      agree(function(t, i, s) return t:index_add(1, i, s) end, x, rows, source)
      agree(function(t, i, s) return t:scatter(1, i, s) end, x, cells, source)
      agree(function(t, i, s) return t.T:scatter(2, i.T, s.T) end, x, cells, source)
      agree(function(t, i, s) return t:scatter_add(1, i, s) end, x, cells, source)
    end
  end)

  each_dtype("on writes to few of many places", { "uint8", "float32" }, function(dtype)
    local x = random({ 9000, 3 }, dtype)
    for _, count in ipairs { 1, 2, 64, 500 } do
      local source, cells = random({ count, 3 }, dtype), tg.randint(1, 300, { count, 3 }) * 30
      agree(function(t, i, s) return t:scatter(1, i, s) end, x, cells, source)
      agree(function(t, i, s) return t:index_copy(1, i.T[1], s) end, x, cells, source)
    end
  end)

  each_dtype("on integers that wrap", { "int32", "int64" }, function(dtype)
    local most = dtype == "int32" and 0x7FFFFFFF or math.maxinteger
    local x = tg.randint(-most - 1, most, { 40, 40 }, { dtype = dtype }):bitwise_or(1)
    local rows = tg.randint(1, 40, { 40 })
    for _, name in ipairs { "sum", "prod", "cumsum", "cumprod" } do
      agree(function(t) return t[name](t, 1) end, x)
      agree(function(t) return t[name](t, 2) end, x)
    end
    agree(tg.matmul, x, x)
    agree(tg.linear, x, x, x[1])
    agree(function(t, i) return t:index_add(1, i, t) end, x, rows)
  end)

  local function gradient_of(f)
    return function(x, ...)
      local leaf = x:detach()
      leaf.stop_gradient = false
      local y = f(leaf, ...)
      return tg.autograd.grad(y, leaf, { seeds = y.ndim == 2 and x or nil })
    end
  end

  each_dtype("on softmax and cross-entropy", FLOATS, function(dtype)
    for _, shape in ipairs {
      { 700, 3 },
      { 70, 50 },
      { 5, 300 },
      { 40, 16 },
      { 3, 2500 },
      { 2, 4104 },
      { 9, 2051 },
    } do
      local x, labels = random(shape, dtype), tg.randint(1, shape[2], { shape[1] })
      labels[2] = -100
      for _, f in ipairs {
        function(t) return t:softmax(2) end,
        function(t) return t:log_softmax(2) end,
        tg.nn.cross_entropy,
      } do
        agree(f, x, labels)
        agree(gradient_of(f), x, labels)
        agree(
          function(t, y) return gradient_of(f)(t[{ { 2, -1 } }], y[{ { 2, -1 } }]) end,
          x,
          labels
        )
      end
    end
  end)

  each_dtype("on the norms of rows, in packets or not", FLOATS, function(dtype)
    local function unaligned(t)
      return tg.cat({ t:flatten()[{ { 1, 1 } }], t:flatten() })[{ { 2, -1 } }]:reshape(t.shape)
    end
    for _, shape in ipairs { { 70, 8 }, { 9, 768 }, { 5, 44 }, { 2, 8200 } } do
      local x, weight = random(shape, dtype), random({ shape[2] }, dtype)
      for _, f in ipairs {
        function(t, w) return tg.nn.layer_norm(t, #w, w, w * 2) end,
        function(t, w) return tg.nn.layer_norm(t, #w, w, unaligned(w)) end,
        function(t, w) return tg.nn.layer_norm(unaligned(t), #w, w) end,
        function(t, w) return tg.nn.rms_norm(t, #w, unaligned(w)) end,
        function(t, w) return tg.nn.rms_norm(t, #w, w) end,
      } do
        agree(f, x, weight)
        agree(gradient_of(f), x, weight)
      end
    end
  end)

  each_dtype("on optimizer steps, aligned or not", FLOATS, function(dtype)
    local function descend(name, options, first)
      return function(x, gradient)
        local parameter = x:clone()[{ { first, -1 } }]
        parameter.stop_gradient = false
        local optimizer = tg.optim[name]({ parameter }, options)
        for _ = 1, 3 do
          parameter.grad = gradient[{ { first, -1 } }]
          optimizer:step()
        end
        return parameter:detach()
      end
    end
    local x, gradient = random({ 2051 }, dtype), (tg.rand(2051) + 0.5):to(dtype)
    for first = 1, 2 do
      agree(descend("SGD", { lr = 0.1 }, first), x, gradient)
      agree(descend("SGD", { lr = 0.1, momentum = 0.9, nesterov = true }, first), x, gradient)
      agree(descend("AdamW", { lr = 0.1 }, first), x, gradient)
    end
  end)

  it("on uniforms, integers and permutations, bit for bit", function()
    local function draw(device)
      tg.seed(7)
      local drawn = {
        tg.randint(-5, 1 << 40, { 999 }, { device = device }):tobytes(),
        tg.randperm(999, { device = device }):tobytes(),
      }
      for _, dtype in ipairs(FLOATS) do
        drawn[#drawn + 1] = tg.rand({ 999 }, { device = device, dtype = dtype }):tobytes()
      end
      return drawn
    end
    assert.same(draw "cpu", draw "cuda")
  end)

  it("on products that only a whole GPU leaves to cuBLAS #large", function()
    for _, dtype in ipairs(FLOATS) do
      local a, b = random({ 3, 500, 300 }, dtype), random({ 3, 300, 700 }, dtype)
      agree(tg.matmul, a, b)
      agree(tg.linear, a, b[1].T, random({ 700 }, dtype))
    end
  end)

  it("on shapes that fill a whole GPU #large", function()
    for _, dtype in ipairs { "float32", "bfloat16", "float64" } do
      for _, shape in ipairs { { 1 << 22, 1 }, { 2048, 2052 }, { 1 << 17, 32 }, { 3, 1 << 20 } } do
        local x = random(shape, dtype)
        for dim = 1, 2 do
          for _, name in ipairs { "sum", "argmax", "cumsum", "softmax", "argsort" } do
            agree(function(t) return t[name](t, dim) end, x)
          end
        end
      end
    end
  end)

  it("past 2^32 elements #large", function()
    local count = (1 << 32) + 32
    local x = tg.ones({ count }, { dtype = "uint8", device = "cuda" })
    x[-2] = 5
    x:add_(x)
    assert.equal(2 * count + 8, x:sum():item())
    assert.equal(count - 1, x:argmax():item())
    assert.equal(count - 1, x:reshape(-1, 32).T:contiguous().T:argmax():item())
    assert.same({ 10, 2 }, x:index_select(1, { count - 1, count }):totable())
    x:index_add_(1, { count }, 3)
    x[tg.tensor({ count - 2 }, { device = "cuda" })] = 7
    assert.same({ 2, 7, 10, 5 }, x[{ { -4, -1 } }]:totable())
    assert.same({ count - 2, count - 1, count }, x:gt(2):nonzero():flatten():totable())
  end)

  it("on rows that begin past 2^31 elements #large", function()
    local rows, length = (1 << 18) + 1, 1 << 13
    local last = random({ 1, length }, "bfloat16")
    local x <close> = tg.zeros({ rows, length }, { dtype = "bfloat16", device = "cuda" })
    for _, f in ipairs {
      function(t) return t:log_softmax(2) end,
      function(t) return t:cumsum(2) end,
      function(t) return tg.nn.layer_norm(t, length) end,
      function(t) return tg.nn.group_norm(t:reshape(#t, 4, -1), 2) end,
      function(t) return tg.nn.cross_entropy(t, t:argmin(2), { reduction = "none" }) end,
    } do
      agree(function(t)
        if t.device == "cpu" then return f(t)[1] end
        x[-1] = t[1]
        local whole <close> = f(x)
        local part <close> = whole[-1]
        return part:clone()
      end, last)
    end
  end)
end)
