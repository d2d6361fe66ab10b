-- Work that repeats on a GPU neither waits for it nor allocates. Only the emulator counts those.
local card = require "spec.cuda.card"
local shell = require "spec.support.shell"
local tg = require "tg"
local nn = tg.nn

if not card.is_emulated then return end

local ON_GPU = { device = "cuda" }

local count, reuses_memory = card.count, card.reuses_memory

-- The collector's own pace depends on the clock, so each step collects instead.
local function count_over(steps, step)
  local allocations, waits = count "allocations", count "synchronizations"
  collectgarbage "stop"
  finally(function() collectgarbage "restart" end)
  for _ = 1, steps do
    step()
    collectgarbage()
  end
  return count "allocations" - allocations, count "synchronizations" - waits
end

-- Each gives a model, and a function for its loss.
local MODELS = {}

MODELS["a convolutional network fed from the host"] = function()
  local model = nn.Sequential(
    nn.Conv2d(2, 4, 3, { padding = 1 }),
    nn.BatchNorm2d(4),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.GroupNorm(2, 4),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Dropout(0.1),
    nn.Linear(4, 3)
  )
  local x, labels = tg.randn(4, 2, 6, 6), tg.randint(1, 3, { 4 })
  return model,
    function()
      return nn.cross_entropy(model(x:to "cuda"), labels:to "cuda", { label_smoothing = 0.1 })
    end
end

MODELS["a recurrent network"] = function()
  local model = nn.Sequential(nn.Embedding(9, 4, { padding_idx = 1 }), nn.LSTM(4, 5))
  local tokens = tg.randint(1, 9, { 3, 2 }, ON_GPU)
  return model, function() return model(tokens):square():mean() end
end

MODELS["attention in bfloat16"] = function()
  local attention, norm = nn.MultiheadAttention(16, 2, { dropout = 0.1 }), nn.LayerNorm(16)
  local x = tg.randn({ 5, 2, 16 }, ON_GPU)
  return nn.Sequential(attention, norm),
    function()
      local _ <close> = tg.autocast("cuda", "bfloat16")
      return norm((attention(x, x, x))):square():mean()
    end
end

MODELS["a graph network"] = function()
  local model, x = tg.geometric.SAGEConv(4, 3, { aggr = "max" }), tg.randn({ 9, 4 }, ON_GPU)
  local ends = tg.randint(1, 9, { 2, 40 }, ON_GPU)
  local edges = tg.geometric.edges(ends[1], ends[2], 9)
  return model, function() return model(x, edges):square():mean() end
end

describe("on a GPU #device", function()
  for name, make in pairs(MODELS) do
    it("a training step of " .. name .. " neither waits nor allocates", function()
      local model, find_loss = make()
      local parameters = model:to("cuda"):parameters()
      local optimizer = tg.optim.AdamW(parameters)
      local function step()
        optimizer:zero_grad()
        find_loss():backward()
        tg.optim.clip_grad_norm(parameters, 1)
        optimizer:step()
      end
      count_over(3, step)
      local allocations, waits = count_over(3, step)
      assert.same({ reuses_memory(), 0 }, { allocations == 0, waits })
    end)
  end

  if not reuses_memory() then return end

  it("sizes that vary settle, and share blocks", function()
    local run = shell.run_code [[ -- in a process with a peak of its own
      local tg, native = require "tg", require "tg.native"
      for _ = 1, 4 do
        for length = 100, 512, 3 do
          local a <close> = tg.empty({ length, 2048 }, { device = "cuda" })
          local b <close> = tg.empty({ length, 3, 2048 }, { device = "cuda" })
          local c <close> = tg.empty({ length, 8, 2048 }, { device = "cuda" })
        end
        print(native.describe("cuda"):match "(%d+) allocations")
      end
      print(tg.memory("cuda").cached / tg.memory("cuda").peak)
    ]]
    local settled, last, ratio = run.output:match "^%d+\n(%d+)\n%d+\n(%d+)\n(.*)\n"
    assert.equal(assert(settled), last)
    assert.is_true(tonumber(ratio) < 8, ratio)
  end)

  local function bytes(mebibytes)
    return tg.zeros({ mebibytes << 20 }, { dtype = "uint8", device = "cuda" })
  end

  -- At this stride the emulated cuDNN wants 450 MiB of workspace.
  local function convolve(x) return nn.conv2d(x, x, nil, { stride = 13 }) end
  local image = tg.ones({ 1, 2, 3, 3 }, ON_GPU)

  local function on_small_card(title, test)
    it(title, function()
      if os.getenv "TG_EMULATED_LARGE" then return pending "needs a small card" end
      tg.empty_cache()
      finally(tg.empty_cache)
      test()
    end)
  end

  on_small_card("a tensor takes no block that is much too large", function()
    bytes(400):free()
    bytes(100):free()
    local live = tg.memory("cuda").live
    local _ <close> = bytes(208)
    assert.equal(208 << 20, tg.memory("cuda").live - live)
  end)

  on_small_card("a replay finds its workspace on a card that is full of spare blocks", function()
    local compiled = tg.compile(convolve)
    for _ = 1, 2 do
      compiled(image)
    end
    tg.empty_cache()
    for _, size in ipairs { 160, 240, 320 } do
      tg.empty({ size << 18 }, ON_GPU):free()
    end
    assert.equal(18, compiled(image):item())
  end)

  on_small_card("a graph does not keep the large workspace of an earlier op", function()
    convolve(image)
    local x, labels = tg.randn({ 8, 10 }, ON_GPU), tg.randint(1, 10, { 8 }, ON_GPU)
    local loss = tg.compile(
      function() return nn.cross_entropy(x:softmax(2):softmax(2):softmax(2), labels) end
    )
    for _ = 1, 8 do
      loss():free()
    end
    tg.empty_cache()
    assert.equal(125 << 20, #tg.empty({ 125 << 20 }, ON_GPU))
  end)

  it("a large workspace outlasts a wait, until the cache is emptied", function()
    local function step()
      convolve(image)
      tg.synchronize()
    end
    count_over(1, step)
    assert.equal(0, (count_over(2, step)))
    tg.empty_cache()
    assert.is_true(count_over(1, step) > 0)
    tg.empty_cache()
  end)
end)
