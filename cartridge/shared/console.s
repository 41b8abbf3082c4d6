; What both cartridges begin with: F-Zero's memory map, the pad, and macros.
;
; A, X and Y are 16 bits wide between routines. A frame's logic runs inside vertical blank, so an
; emulator never stops halfway through it, and the Mode 7 multiplier is free for our own use.
.p816
.smart

; ---- Variables at F-Zero's addresses, with F-Zero's meanings
in_race         = $50           ; byte
course          = $53           ; byte, from 0
scene           = $54           ; byte: 0 title, 1 selection, 2 race, 3 results
race_step       = $55           ; byte: 1 choosing a course, 2 countdown, 3 driving
practice        = $58           ; byte
last_checkpoint = $AD           ; byte
clock           = $C0           ; minutes, seconds, hundredths, in BCD
ending          = $C3           ; byte: 0, FINISHED or WRECKED
road_direction  = $C5           ; byte, $C0 a turn
power           = $C9           ; signed, 2048 when full
wrong_way       = $0B01         ; byte
speed           = $0B20         ; 256ths of a unit a frame
position_x      = $0B70
position_y      = $0B90
heading         = $0BD0         ; $C000 a turn; 0 is -y, $3000 is +x
travel_heading  = $0BE0
rival           = $0CF2         ; byte, $FF for none
boosts_held     = $0CF3         ; byte
checkpoint      = $0D00         ; byte: the one ahead of the car
lap             = $0D40         ; signed byte, -1 on the grid
lap_clocks      = $0E90         ; the clock at the end of each lap
laps_done       = $0F53         ; byte, never falls
progress        = $1162         ; lap x 256 + checkpoint
checkpoints_x   = $1200
checkpoints_y   = $1400

; ---- Our own variables. Angles take 16 bits a turn, so they wrap by themselves.
held            = $10
pressed         = $12
scratch         = $14
pointer         = $16           ; 3 bytes, into the course's ground bank
nose            = $60
travel          = $62
timer           = $64
flash_frames    = $66
boost_frames    = $68
odd_frame       = $6A
safe_x          = $6C           ; where the car was before it moved
safe_y          = $6E
text            = $0400         ; 6 rows of 32 characters
fraction_x      = $0B80         ; fraction_y is as far on as position_y is from position_x

FINISHED = $20
WRECKED  = $40
LAPS     = 5
QUARTER_TURN = $4000
HALF_TURN    = $8000
SKIES        = 5
SKY_BANK     = 7
GROUND_BANK  = 8

PAD_B = $8000
PAD_Y = $4000
PAD_SELECT = $2000
PAD_START = $1000
PAD_UP    = $0800
PAD_DOWN  = $0400
PAD_LEFT  = $0200
PAD_RIGHT = $0100
PAD_A = $0080
PAD_X = $0040
PAD_L = $0020
PAD_R = $0010

.macro store address, value     ; one word
        lda value
        sta address
.endmacro

.macro poke address, value      ; one byte
        sep #$20
        store {address}, {value}
        rep #$20
.endmacro

.macro peek address             ; one byte, widened
        lda address
        and #$FF
.endmacro

.macro upload port, size        ; DMA from bank A, address X, to (register << 8 | DMA mode)
        sta $4304
        stx $4302
        store $4300, #port
        store $4305, #size
        poke $420B, #1
.endmacro

.macro clear from, to
        ldx #to - from - 2
:       stz from,x
        dex
        dex
        bpl :-
.endmacro

.macro start_up
        sei
        clc
        xce
        rep #$38
        ldx #$1FFF
        txs
        clear $0000, $2000
        jsr set_up_screen
.endmacro

.macro read_pad
:       lda $4212               ; the console is still reading it
        lsr
        bcs :-
        lda held
        eor #$FFFF
        and $4218
        sta pressed
        store held, $4218
.endmacro

.macro header title, save_ram
        .segment "HEADER"
        .byte title
        .byte $20               ; LoROM
        .byte 2 * (save_ram > 0), 9, save_ram, 1, 0, 0  ; a battery, 512 KiB, log2 of its KiB, NTSC
        .word $FFFF, 0          ; the build fills in the checksum
        .addr 0, 0, interrupt, interrupt, interrupt, interrupt, 0, interrupt
        .addr 0, 0, interrupt, 0, interrupt, interrupt, reset, interrupt
.endmacro

.macro add_if_held button, amount, variable
        lda held
        bit #button
        beq :+
        lda variable
        clc
        adc #(amount) & $FFFF
        sta variable
:
.endmacro

.macro latch register           ; writes A to a register that takes two bytes in turn
        sep #$20
        sta register
        xba
        sta register
        rep #$20
.endmacro

.macro print string, row, column
        ldx #string
        ldy #row * 32 + column
        jsr copy_string
.endmacro

.macro publish_headings         ; in F-Zero's units
        lda nose
        jsr three_quarters
        sta heading
        lda travel
        jsr three_quarters
        sta travel_heading
.endmacro

.macro point_at_previous_gate   ; leaves its number in A
        lda checkpoint
        dec
        bpl :+
        lda course_last
:
.endmacro

.macro say_if variable, message ; goes to @say unless the variable is zero
        ldx #message
        lda variable
        bne @say
.endmacro
