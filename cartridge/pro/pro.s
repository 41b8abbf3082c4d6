; Hotlap Racer Pro, which behaves as F-Zero is documented to: the frame loop and the race's phases.

.include "shared/console.s"
.include "constants.s"

; ---- More of F-Zero's variables. A byte is used as a word where the next one is spare.
slip            = $1D           ; byte, $C0 a turn
lagging         = $40           ; byte
frame_count     = $51           ; byte; a lag frame does not count
machine         = $52           ; byte
race_phase      = $56           ; byte
cursor          = $5A           ; byte
demo            = $5B           ; byte
line_block      = $AE           ; two bytes: x / 256 and y / 256 of the finish line
message         = $B8           ; $80 reverse, $40 power down, $10 laps left
ground_effects  = $C7           ; $80 ice, $40 and $20 a push to the left and right, $10 the pit
steering        = $D5           ; 0-16
pit_phase       = $F3
height          = $0BC0         ; in 256ths
edge_contact    = $0CC0         ; $10 the strip, $E0 a wall
boost_timer     = $0CF4         ; byte
surface         = $0D50         ; byte: $80 dirt, $40 jump, $20 mine, $10 dash, $08 and $04 magnets
car_state       = $0D51         ; byte: $80 airborne, $30 dashing, $08 boosting
carried         = $0EE6         ; not zero while the craft takes the car back
fork_first      = $10D6         ; the main line's first checkpoint on the fork,
branch_first    = $10D8         ; and the entry that holds the branch's
has_fork        = $10DA
on_branch       = $1130         ; $80

; ---- The course, copied from its record in ROM
gate_flags      = $1700         ; bytes: the compass point that the gate faces, and ON_FORK
directions      = $1800         ; of each segment. $1600 has them as bytes of $C0 a turn.
course_palette  = $1A00
course_last     = $1A80
grid_x          = $1A82
grid_y          = $1A84
course_line     = $1A86
set_back_to     = $1A88
course_fork     = $1A8A         ; has_fork, fork_first and branch_first
course_name     = $1A90
COURSE_BYTES    = $A00
RECORD_BYTES    = $1200         ; the minimap follows

; ---- Our own. Those below $60 outlast a race.
menu_wait       = $20           ; frames for which buttons are ignored
idle_frames     = $22
spilt_frames    = $24           ; races' frames whose logic outlasted vertical blank: always 0
input           = $70           ; the buttons that reach the car
stage           = $72           ; of the steering, negative to the left
slip_angle      = $74
road_angle      = $76
tile            = $78
tile_index      = $7A
colour          = $7C
effects         = $7E           ; surface, with ground_effects as its high byte
inward          = $80           ; the direction from a wall back to the road
boosts          = $0200
boost_falling   = $0202
dash_frames     = $0204
stall_frames    = $0206
stunned_frames  = $0208
spin_frames     = $020A
wall_frames     = $020C         ; until a wall can do damage again
airborne        = $020E
climb           = $0210
going_back      = $0212
flicker_frames  = $0214
line_side       = $0216         ; 0 away from the finish line, 1 before it, 2 past it
revs            = $0218
paused          = $021A
dice            = $021C
news_frames     = $021E         ; for which the laps left are shown
sprites         = $0300
tile_map        = $7F0000       ; a copy, so that a mine can leave a crater

COURSES       = 7
RECORDS_BANK  = 15
PIXEL_SHIFT   = 2               ; a map pixel is 4 units
PALETTE_BYTES = 128
HDMA_CHANNELS = %111110
DEGREE        = 182
FULL_POWER    = 2048
LOW_POWER     = 512
COUNTDOWN_FRAMES = 180
ENDING_FRAMES    = 210
FULL_REVS        = 100

.macro count_down variable, idle        ; takes one off and goes on, or at zero branches
        lda variable
        beq idle
        dec variable
.endmacro

.macro add_to variable
        clc
        adc variable
        sta variable
.endmacro

.macro negate
        eor #$FFFF
        inc
.endmacro

.code
reset:  start_up
        jsr set_up_effects
        jsr show_title

frame:  wai
        jsr upload_text
        jsr upload_sprites
        jsr roll_for_lag
        bcs frame
        read_pad
        sep #$20
        inc frame_count
        rep #$20
        peek scene
        asl
        tax
        jsr (scenes,x)
        jsr publish
        jsr aim_camera
        jsr cycle_colours
        lda $4211               ; the top bit of the word is $4212's: still in vertical blank
        bmi :+
        inc spilt_frames
:       jsr place_sprites       ; these two only fill buffers, so they can take their time
        jsr write_text
        bra frame

scenes: .addr title, selection, race, results

roll_for_lag:                   ; sets the carry on one frame in 64 of a race, which is then skipped
        ldx #0
        lda scene               ; with race_step as its high byte
        cmp #$0302
        bne :+
        lda dice
        asl
        asl
        sec
        adc dice
        sta dice
        cmp #$FC00
        bcc :+
        inx
:       stx lagging
        cpx #1
        rts

race:   peek race_step
        cmp #2
        beq countdown
        bcs :+
        jmp choose_course
:       lda timer
        bne wind_down
        peek demo
        beq :+
        jmp play_demo
:       lda pressed
        and #PAD_START
        eor paused
        sta paused
        bne :+
        store input, held
        jmp drive
:       rts

countdown:
        inc revs
        lda held
        bmi :+                  ; B is the top bit
        stz revs
:       dec timer
        bne @done
        poke race_step, #3
        lda revs
        beq @done
        ldx #512
        cmp #FULL_REVS
        bcc :+
        store stall_frames, #64
        ldx #1792
:       stx speed
@done:  rts

wind_down:                      ; after the race has ended
        dec timer
        beq @over
        lda ending
        bit #FINISHED
        beq @done
        lda timer
        and #63
        bne @done
        inc ending              ; $21 to $23
@done:  rts
@over:  store scene, #$0303
        poke race_phase, #3
        poke in_race, #0
        rts

end_race:                       ; A = FINISHED or WRECKED
        ldx ending
        bne :+
        sta ending
        store timer, #ENDING_FRAMES
        lda ending
        cmp #WRECKED
        bne :+
        store speed, #512       ; where F-Zero's stays
:       rts

load_course:                    ; puts a fresh car on the grid
        poke $420C, #0
        poke $2100, #$80
        clear $60, $1200
        peek course
        tay
        lda #$8000 - RECORD_BYTES
:       clc
        adc #RECORD_BYTES
        dey
        bpl :-
        tax
        ldy #checkpoints_x
        lda #COURSE_BYTES - 1
        mvn #RECORDS_BANK, #0   ; leaves X at the minimap
        poke $2115, #$80
        store $2116, #$4C00
        lda #RECORDS_BANK
        upload VRAM_WORDS, $800
        peek course
        clc
        adc #GROUND_BANK
        sta pointer + 2
        store $2181, #.loword(tile_map)
        poke $2183, #1
        lda pointer + 2
        ldx #$8000
        upload $8000, $4000     ; to work RAM's own port
        store position_x, grid_x
        store position_y, grid_y
        store power, #FULL_POWER
        poke lap, #$FF
        store last_checkpoint, course_last
        sta checkpoint
        asl
        tax
        store checkpoints_x - 2, {checkpoints_x,x}
        store line_block, course_line
        store has_fork, course_fork
        store fork_first, course_fork + 2
        store branch_first, course_fork + 4
        lda #QUARTER_TURN
        sta nose
        sta travel
        sta road_angle
        jsr upload_course
        stz spilt_frames
        rts

.macro publish_angle variable, angle    ; as a byte
        lda angle
        jsr three_quarters
        xba
        sep #$20
        sta variable
        rep #$20
.endmacro

.macro or_if variable, bits
        ldx variable
        beq :+
        ora #bits
:
.endmacro

publish:                        ; derives the variables that only an observer reads
        publish_headings
        publish_angle road_direction, road_angle
        publish_angle slip, slip_angle
        lda stage
        jsr magnitude
        sta steering
        lda effects
        and #$FF
        or_if airborne, $8000
        or_if dash_frames, $3000
        or_if boost_frames, $0800
        sta surface
        lda #4                  ; only bit 0 is the flag
        or_if going_back, 1
        or_if flicker_frames, 1
        sta wrong_way
        lda #0
        or_if going_back, $80
        or_if news_frames, $10
        ldx power
        bmi :+
        cpx #LOW_POWER
        bcs :++
:       ora #$40
:       sta message
        sep #$20
        store ground_effects, effects + 1
        store boosts_held, boosts
        store boost_timer, boost_frames
        store progress, checkpoint
        store progress + 1, lap
        rep #$20
        rts

magnitude:                      ; A = |A|
        ora #0
        bpl :+
        negate
:       rts

interrupt:                      ; only wakes the WAI
        rti

.include "shared/angles.s"
.include "shared/motion.s"
.include "shared/screen.s"
.include "pro/menus.s"
.include "pro/driving.s"
.include "pro/surfaces.s"
.include "pro/gates.s"
.include "pro/hud.s"

sine:           .incbin "sine.bin"
surfaces:       .incbin "surfaces.bin"
car_palettes:   .incbin "car_palettes.bin"
shared_vram:    .incbin "shared_vram.bin"
SHARED_VRAM_BYTES = * - shared_vram

        header "HOTLAP RACER PRO     ", 1
