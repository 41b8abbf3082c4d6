; Hotlap Racer: start-up, menus and the frame loop. physics.s drives the car.

.include "shared/console.s"

; ---- The course, copied from its record in ROM
directions      = $1600         ; of the road at each checkpoint
course_palette  = $1700
course_last     = $1760
grid_x          = $1762
grid_y          = $1764
wind_x          = $1766
wind_y          = $1768
course_name     = $176A
COURSE_BYTES    = $600

boosts        = boosts_held
COURSES       = 5
PIXEL_SHIFT   = 1               ; a map pixel is 2 units
PALETTE_BYTES = 96
HDMA_CHANNELS = %11110

.code
reset:  start_up
        poke practice, #1
        jsr load_course

frame:  wai
        jsr upload_text
        read_pad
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
        publish_headings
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

.include "shared/angles.s"

interrupt:                      ; only wakes the WAI
        rti

.include "physics.s"
.include "shared/screen.s"
.include "hud.s"

sine:           .incbin "sine.bin"
car_palettes:   .incbin "car_palettes.bin"
shared_vram:    .incbin "shared_vram.bin"
SHARED_VRAM_BYTES = * - shared_vram
courses:        .incbin "courses.bin"

        header "HOTLAP RACER         ", 0
