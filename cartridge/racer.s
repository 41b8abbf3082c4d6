; Hotlap Racer: start-up, menus and the frame loop. physics.s drives the car; screen.s draws it.
;
; A, X and Y are 16 bits wide between routines. A frame's logic runs inside vertical blank, so an
; emulator never stops halfway through it, and the Mode 7 multiplier is free for our own use.
.p816
.smart

; ---- Variables at F-Zero's addresses, with F-Zero's meanings
in_race         = $50           ; byte
course          = $53           ; byte, 0-4
scene           = $54           ; byte: 0 title, 1 controls, 2 race, 3 results
race_step       = $55           ; byte: 1 choosing a course, 2 countdown, 3 driving
practice        = $58           ; byte, always 1
last_checkpoint = $AD           ; byte
clock           = $C0           ; minutes, seconds, hundredths, in BCD
ending          = $C3           ; byte: 0, FINISHED or WRECKED
road_direction  = $C5           ; byte, $C0 a turn
power           = $C9           ; signed, 2048 when full
wrong_way       = $0B01         ; byte
speed           = $0B20         ; 256ths of a unit a frame; a map pixel is 2 units
position_x      = $0B70
position_y      = $0B90
heading         = $0BD0         ; $C000 a turn; 0 is -y, $3000 is +x
travel_heading  = $0BE0
rival           = $0CF2         ; byte, always $FF for none
boosts          = $0CF3         ; byte
checkpoint      = $0D00         ; byte: the one ahead of the car
lap             = $0D40         ; signed byte, -1 on the grid
lap_clocks      = $0E90         ; the clock at the end of each lap
laps_done       = $0F53         ; byte, never falls
progress        = $1162         ; lap x 256 + checkpoint

; ---- The course, copied from its record in ROM
checkpoints_x   = $1200
checkpoints_y   = $1400
directions      = $1600         ; of the road at each checkpoint
course_palette  = $1700
course_last     = $1760
grid_x          = $1762
grid_y          = $1764
wind_x          = $1766
wind_y          = $1768
course_name     = $176A
COURSE_BYTES    = $600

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
COURSES  = 5
LAPS     = 5
QUARTER_TURN = $4000
HALF_TURN    = $8000
SKY_BANK     = 7
GROUND_BANK  = 8

PAD_B = $8000
PAD_Y = $4000
PAD_START = $1000
PAD_UP    = $0800
PAD_DOWN  = $0400
PAD_LEFT  = $0200
PAD_RIGHT = $0100
PAD_A = $0080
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

.code
reset:  sei
        clc
        xce
        rep #$38
        ldx #$1FFF
        txs
        clear $0000, $2000
        jsr set_up_screen
        poke practice, #1
        jsr load_course

frame:  wai
        jsr upload_text
:       lda $4212               ; the console is still reading the pad
        lsr
        bcs :-
        lda held
        eor #$FFFF
        and $4218
        sta pressed
        store held, $4218
        peek scene
        asl
        tax
        jsr (scenes,x)
        jsr publish
        jsr aim_camera
        jsr place_car
        jsr write_text
        bra frame

scenes: .addr title, controls, race, title

title:  ldx #$0001              ; the results lead to the same screen
        bra :+
controls:
        ldx #$0102              ; race, choosing a course
:       lda pressed
        bit #PAD_START | PAD_B
        beq :+
        stx scene
        jmp load_course
:       rts

choose_course:
        peek course
        tax
        lda pressed
        bit #PAD_START | PAD_B
        bne @start
        bit #PAD_DOWN | PAD_RIGHT
        bne @next
        bit #PAD_UP | PAD_LEFT
        bne @back
        rts
@back:  dex
        bpl @show
        ldx #COURSES - 1
        bra @show
@next:  inx
        cpx #COURSES
        bcc @show
        ldx #0
@show:  stx scratch
        poke course, scratch
        jmp load_course
@start: poke race_step, #2
        store timer, #45
        poke in_race, #1
        rts

race:   peek race_step
        cmp #1
        beq choose_course
        lda timer
        bne @wait
        jsr steer
        jsr throttle
        jsr move
        jsr tick_clock
        jmp follow_road
@wait:  dec timer
        bne @done
        poke race_step, #3
        peek ending
        beq @done
        store scene, #3
        poke in_race, #0
@done:  rts

end_race:                       ; A = FINISHED or WRECKED
        sta ending
        store timer, #180
        rts

load_course:                    ; puts a fresh car on the grid
        clear $60, $1200
        peek course
        tay
        lda #courses - COURSE_BYTES
:       clc
        adc #COURSE_BYTES
        dey
        bpl :-
        tax
        ldy #checkpoints_x
        lda #COURSE_BYTES - 1
        mvn #0, #0
        peek course
        clc
        adc #GROUND_BANK
        sta pointer + 2
        store position_x, grid_x
        store position_y, grid_y
        store power, #2048
        poke lap, #$FF
        poke rival, #$FF
        store last_checkpoint, course_last
        sta checkpoint
        asl
        tax
        lda directions,x
        sta nose
        sta travel
        jmp upload_course

publish:                        ; derives the variables that only an observer reads
        lda nose
        jsr three_quarters
        sta heading
        lda travel
        jsr three_quarters
        sta travel_heading
        lda checkpoint
        asl
        tax
        lda directions,x
        jsr three_quarters
        xba
        and #$FF
        sta road_direction
        poke progress, checkpoint
        poke progress + 1, lap
        rts

three_quarters:
        lsr
        lsr
        sta scratch
        asl
        adc scratch
        rts

interrupt:                      ; only wakes the WAI
        rti

.include "physics.s"
.include "screen.s"

sine:           .incbin "sine.bin"
car_palettes:   .incbin "car_palettes.bin"
shared_vram:    .incbin "shared_vram.bin"
SHARED_VRAM_BYTES = * - shared_vram
courses:        .incbin "courses.bin"

.segment "HEADER"
        .byte "HOTLAP RACER         "
        .byte $20, 0, 9, 0, 1, 0, 0     ; LoROM, no extra chips, 512 KiB, no save RAM, NTSC
        .word $FFFF, 0                  ; build.py fills in the checksum
        .addr 0, 0, interrupt, interrupt, interrupt, interrupt, 0, interrupt
        .addr 0, 0, interrupt, 0, interrupt, interrupt, reset, interrupt
