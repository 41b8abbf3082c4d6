std = "lua54"
max_line_length = 100
read_globals = {
  "comm", "emu", "gameinfo", "joypad", "luanet", "mainmemory", "memorysavestate", "savestate",
}
