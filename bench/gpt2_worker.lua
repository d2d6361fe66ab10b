-- usage: tgrun gpt2_worker.lua FOLDER EXCHANGE DEVICE
-- Each line names an action. Its arguments, and then its result, are in the JSON file EXCHANGE, and
-- the reply is its seconds. Tokens there count from 0.
package.path = arg[0]:gsub("[^/]*$", "../examples/?.lua;", 1) .. package.path
local tg = require "tg"

local folder, exchange, device = ...
local tokenizer = require("gpt2.tokenizer").load(folder)
local model = require("gpt2.model").load(folder, device)

local function shifted(ids, by) return (tg.tensor(ids, { dtype = "int64" }) + by):totable() end

local actions = {}

function actions.encode(texts)
  for i, text in ipairs(texts) do
    texts[i] = shifted(tokenizer:encode(text), -1)
  end
  return texts
end

function actions.predict(first, second)
  local caches = model:make_caches(#first + #second)
  return { model:predict(shifted(first, 1), caches), model:predict(shifted(second, 1), caches) }
end

function actions.generate(prompt, count)
  local tokens = {}
  for token in model:generate(shifted(prompt, 1), count, require "sampling"(0, 0)) do
    tokens[#tokens + 1] = token - 1
  end
  return tokens
end

for action in io.lines() do
  local arguments, start = tg.io.read_json(exchange), tg.clock()
  local result = actions[action](table.unpack(arguments))
  local seconds = tg.clock() - start
  tg.io.write_json(exchange, result)
  print(seconds)
  io.flush()
end
