-- The least that a step costs through BizHawk's Lua API: four frames and one screenshot.
while comm.socketServerResponse() ~= "" do
  for _ = 1, 4 do
    emu.frameadvance()
  end
  comm.socketServerScreenShot()
end
os.exit()
