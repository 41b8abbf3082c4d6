; The car: steering, speed, rails and checkpoints.

STEER_RATE  = $0110             ; 1.5 degrees a frame
LEAN_RATE   = $00F0             ; added by L or R
DRAG_SPEED  = 2176              ; the throttle closes 1/64 of the gap to this each frame
BOOST_SPEED = 2900
SOLID       = 35                ; the first colour that is not road: RAIL in ground.py
WRONG_ANGLE = $4800             ; 101 degrees from the road's direction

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

.include "shared/motion.s"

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
        bpl advance
        point_at_previous_gate
        pha
        jsr beyond
        bmi @back
        pla
        rts
@back:  pla
        sta checkpoint
        cmp course_last
        bne same_lap
        sep #$20
        dec lap
        rep #$20
same_lap:
        rts
advance:
        lda checkpoint
        inc checkpoint
        cmp course_last
        bne same_lap
        stz checkpoint
.include "shared/laps.s"         ; runs on into count_lap
