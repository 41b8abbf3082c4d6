; The car: steering, speed, rails, checkpoints and the clock.

STEER_RATE  = $0110             ; 1.5 degrees a frame
LEAN_RATE   = $00F0             ; added by L or R
DRAG_SPEED  = 2176              ; the throttle closes 1/64 of the gap to this each frame
BOOST_SPEED = 2900
SOLID       = 35                ; the first colour that is not road: RAIL in ground.py
WRONG_ANGLE = $4800             ; 101 degrees from the road's direction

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

steer:  add_if_held PAD_LEFT, -STEER_RATE, nose
        add_if_held PAD_RIGHT, STEER_RATE, nose
        add_if_held PAD_L, -LEAN_RATE, nose
        add_if_held PAD_R, LEAN_RATE, nose
        lda nose                ; momentum: the path closes an eighth of its gap to the nose
        sec
        sbc travel
        .repeat 3
        cmp #$8000
        ror
        .endrepeat
        adc travel              ; the carry rounds to nearest
        sta travel
        rts

throttle:
        lda pressed
        bit #PAD_A
        beq :+
        lda boosts
        beq :+
        dec boosts
        store boost_frames, #120
:       ldx #DRAG_SPEED
        lda boost_frames
        beq :+
        dec boost_frames
        ldx #BOOST_SPEED
:       lda held
        bpl @coast              ; B is the top bit
        txa
        sec
        sbc speed
        bcc @coast
        asl
        asl
        xba
        and #$FF
        bra @apply
@coast: lda #.loword(-6)
@apply: clc
        adc speed
        sta speed
        add_if_held PAD_L | PAD_R, -6, speed
        add_if_held PAD_Y, -32, speed
        lda speed
        bpl :+
        stz speed
:       rts

times_sine:                     ; A = A x sin(Y) x 127/256, signed
        sep #$20
        sta $211B
        xba
        sta $211B
        rep #$20
        tya
        clc
        adc #$80
        xba
        and #$FF
        tay
        poke $211C, {sine,y}
        lda $2135
        rts

times_minus_cosine:             ; the y part of a vector of length A at angle Y
        pha
        tya
        sec
        sbc #QUARTER_TURN
        tay
        pla
        bra times_sine

slide:                          ; moves the car by A/512 units at angle Y
        pha
        phy
        jsr times_sine
        jsr shift_x
        ply
        pla
        jsr times_minus_cosine
shift_y:                        ; by A/256 units, signed
        ldx #position_y - position_x
        bra :+
shift_x:
        ldx #0
:       clc
        adc fraction_x,x
        pha
        and #$FF
        sta fraction_x,x
        pla
        xba
        and #$FF
        eor #$80                ; with the subtraction, this extends the sign
        sec
        sbc #$80
        clc
        adc position_x,x
        sta position_x,x
        rts

move:   store safe_x, position_x
        store safe_y, position_y
        lda speed
        asl
        ldy travel
        jsr slide
        lda wind_x
        jsr shift_x
        lda wind_y
        jsr shift_y
        lda flash_frames
        beq :+
        dec flash_frames
:       lda position_y          ; the tile under the car, from the map at $8000
        and #$07F0
        asl
        asl
        asl
        sta pointer
        lda position_x
        and #$07F0
        .repeat 4
        lsr
        .endrepeat
        ora #$8000
        tsb pointer
        peek [pointer]
        tay
        xba                     ; its pixel, from the tiles at $C000
        lsr
        lsr
        sta pointer
        lda position_y
        and #$0E
        asl
        asl
        tsb pointer
        lda position_x
        and #$0E
        lsr
        ora #$C000
        tsb pointer
        peek [pointer]
        cmp #SOLID
        bcs bounce
        rts

bounce:                         ; Y = the rail's tile, whose low four bits point back to the road
        store position_x, safe_x
        store position_y, safe_y
        tya
        xba
        .repeat 4
        asl
        .endrepeat
        sta scratch
        tay
        lda #4 * 512
        jsr slide
        lda travel              ; wind can blow a car onto a rail that it is already leaving
        sec
        sbc scratch
        clc
        adc #QUARTER_TURN
        bpl :+
        lda scratch             ; mirror the path in the rail
        asl
        eor #HALF_TURN
        sec
        sbc travel
        sta travel
:       lda speed               ; a hit costs a quarter of the speed,
        lsr
        lsr
        sta scratch
        lda speed
        sec
        sbc scratch
        sta speed
        lsr scratch             ; and power of 64 plus a sixteenth of the speed
        lsr scratch
        store flash_frames, #8
        lda power
        sec
        sbc scratch
        sec
        sbc #64
        sta power
        bpl :+
        lda #WRECKED
        jmp end_race
:       rts

beyond:                         ; negative if the car is short of checkpoint A
        asl
        tax
        lda position_x
        sec
        sbc checkpoints_x,x
        asl
        asl
        ldy directions,x
        jsr times_sine
        sta scratch
        lda position_y
        sec
        sbc checkpoints_y,x
        asl
        asl
        ldy directions,x
        jsr times_minus_cosine
        clc
        adc scratch
        rts

follow_road:
        lda checkpoint
        asl
        tax
        lda nose
        sec
        sbc directions,x
        clc
        adc #WRONG_ANGLE
        cmp #2 * WRONG_ANGLE
        lda #0
        rol
        sta wrong_way
        lda checkpoint
        jsr beyond
        bpl @forward
        lda checkpoint
        dec
        bpl :+
        lda course_last
:       pha
        jsr beyond
        bmi @back
        pla
        rts
@back:  pla
        sta checkpoint
        cmp course_last
        bne @done
        sep #$20
        dec lap
        rep #$20
@done:  rts
@forward:
        lda checkpoint
        inc checkpoint
        cmp course_last
        bne @done
        stz checkpoint
        sep #$20
        inc lap
        lda lap
        dec
        cmp laps_done           ; crossing the line again after reversing over it earns nothing
        rep #$20
        bne @done
        lda laps_done
        asl
        adc laps_done
        tax
        store {lap_clocks,x}, clock
        poke {lap_clocks + 2,x}, clock + 2
        lda boosts
        cmp #3
        bcs :+
        inc boosts
:       inc laps_done
        lda laps_done
        cmp #LAPS
        bne @done
        lda #FINISHED
        jmp end_race

tick_clock:                     ; 0.015 s a frame, as one and two hundredths in turn
        sep #$28
        inc odd_frame
        lda odd_frame
        lsr
        lda clock + 2
        adc #1
        sta clock + 2
        lda clock + 1
        adc #0
        cmp #$60
        bcc :+
        lda #0
:       sta clock + 1
        lda clock
        adc #0
        sta clock
        rep #$28
        rts
