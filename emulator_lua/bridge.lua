-- Hotlap's bridge: runs inside EmuHawk 2.10 or later and serves requests from its comm socket.
-- It knows nothing of any game. Requests and replies are words; a reply starts with ok or error.

local PROTOCOL = 2

local watched = {}
local states = {}
local requests = {}

local function read(address, size)
  return size == 1 and mainmemory.read_u8(address) or mainmemory.read_u16_le(address)
end

-- Sends "WIDTH HEIGHT " and the core's own pixels, since making a PNG costs as much as four frames.
local function raw_picture_sender()
  luanet.load_assembly("System.Windows.Forms")
  local window = luanet.import_type("System.Windows.Forms.Application").OpenForms["MainForm"]
  local core, socket = window.Emulator, window.NetworkingHelpers.Item3
  local copy = luanet.import_type("System.Buffer").BlockCopy
  local ascii = luanet.import_type("System.Text.Encoding").ASCII
  -- Called directly, it fails the second time.
  local send = assert(socket:GetType():GetMethod("SendBytes"))
  local arguments = luanet.import_type("System.Object")[1]
  local message, heading
  assert(core:GetVideoBuffer() and core.BufferWidth > 0)
  return function()
    local width, height = core.BufferWidth, core.BufferHeight
    local shape, bytes = ("%d %d "):format(width, height), 4 * width * height
    local wanted = ("%d %s"):format(#shape + bytes, shape)
    if heading ~= wanted then
      heading, message = wanted, luanet.import_type("System.Byte")[#wanted + bytes]
      copy(ascii:GetBytes(heading), 0, message, 0, #heading)
      arguments[0] = message
    end
    copy(core:GetVideoBuffer(), 0, message, #heading, bytes)
    send:Invoke(socket, arguments)
  end
end

-- Those names are outside BizHawk's Lua API, so another version may lack one.
local has_raw_picture, send_picture = pcall(raw_picture_sender)
if not has_raw_picture then
  send_picture = comm.socketServerScreenShot
end

-- watch ADDRESS:SIZE ...: the numbers that each hold replies with.
function requests.watch(arguments)
  watched = {}
  for address, size in arguments:gmatch("(%d+):(%d)") do
    watched[#watched + 1] = { address = tonumber(address), size = tonumber(size) }
  end
end

-- hold FRAMES BUTTON ...: sends the picture, and then replies with the watched numbers.
function requests.hold(arguments)
  local buttons = {}
  for name in arguments:gmatch("%a+") do
    buttons[name] = true
  end
  for _ = 1, tonumber(arguments:match("%d+")) do
    joypad.set(buttons, 1) -- it lasts for one frame
    emu.frameadvance()
  end
  -- First, so that Hotlap decodes it while the numbers are read.
  send_picture()
  local values = {}
  for i, variable in ipairs(watched) do
    values[i] = read(variable.address, variable.size)
  end
  return table.concat(values, " ")
end

-- words ADDRESS COUNT
function requests.words(arguments)
  local address, count = arguments:match("(%d+) (%d+)")
  local words = {}
  for i = 1, tonumber(count) do
    words[i] = read(tonumber(address) + 2 * (i - 1), 2)
  end
  return table.concat(words, " ")
end

-- save: keeps the state in memory, and replies with its number.
function requests.save()
  states[#states + 1] = memorysavestate.savecorestate()
  return tostring(#states)
end

-- load NUMBER
function requests.load(arguments)
  local state = assert(states[tonumber(arguments)], "no such state")
  memorysavestate.loadcorestate(state)
end

-- load_file PATH
function requests.load_file(path)
  assert(savestate.load(path, true), "EmuHawk cannot load this state")
end

local function serve()
  local hello = { PROTOCOL, os.getenv("HOTLAP_SECRET") or "none", gameinfo.getromhash() }
  comm.socketServerSend("ok " .. table.concat(hello, " "))
  while true do
    local request = comm.socketServerResponse()
    -- The link was reset, so Hotlap has gone. Another read would spin for ever.
    if request == "" then
      return
    end
    local name, arguments = request:match("^(%S+) ?(.*)$")
    local reply = assert(requests[name], "unknown request")(arguments)
    comm.socketServerSend("ok " .. (reply or ""))
  end
end

-- An error that escaped would end only the script, and leave the emulator running at full speed.
local ok, failure = pcall(serve)
if not ok then
  pcall(comm.socketServerSend, "error " .. tostring(failure))
end
os.exit(ok and 0 or 1)
