; The car under the pad: steering, grip and speed.

MOST_STAGE    = 14
LEANING_STAGE = 16
TOP_SPEED     = 2100
FREE_GRIP     = 510             ; 2.8 degrees a frame
ICE_GRIP      = 40
SPIN_FRAMES   = 32              ; for one whole turn

; By speed / 256: the turn a frame for each stage, and the grip under throttle.
turn_rates: .word 12, 20, 25, 27, 28, 28, 27, 26, 26, 25, 24, 23, 22, 21, 20
grips:      .word 510, 510, 510, 510, 440, 360, 290, 240, 220, 220, 220, 220, 220, 220, 220

drive:  jsr tick_clock
        lda carried
        beq :+
        jmp carry_back
:       jsr follow_gates        ; before the car moves, where the finish line comes after
        count_down stunned_frames, :+
        stz input
:       jsr steer
        jsr grip
        jsr throttle
        jsr move
        jsr meet_ground
        jmp cross_line

by_speed:                       ; X = the index into those tables
        peek speed + 1
        asl
        tax
        rts

wind_stage:                     ; by one, towards the stage in scratch
        lda stage
        sec
        sbc scratch
        beq @done
        bmi :+
        dec stage
        rts
:       inc stage
@done:  rts

steer:  ldx #0
        lda input
        bit #PAD_LEFT
        beq :+
        ldx #.loword(-MOST_STAGE)
        bit #PAD_L
        beq :+
        ldx #.loword(-LEANING_STAGE)
:       bit #PAD_RIGHT
        beq :+
        ldx #MOST_STAGE
        bit #PAD_R
        beq :+
        ldx #LEANING_STAGE
:       stx scratch
        jsr wind_stage
        lda stage               ; held, it winds twice as fast until it is 8 that way
        ldx scratch
        beq @turn
        bpl :+
        negate
:       sec
        sbc #8
        bpl @turn
        jsr wind_stage
@turn:  lda speed
        beq @done
        lda stage
        latch $211B
        jsr by_speed
        lda effects
        and #DIRT
        cmp #1
        lda turn_rates,x
        bcc :+
        lsr
:       sep #$20
        sta $211C
        rep #$20
        lda $2134
        add_to nose
@done:  rts

start_spin:
        lda spin_frames
        bne :+
        lda #SPIN_FRAMES
        sta spin_frames
        sta stunned_frames
:       rts

grip:   count_down spin_frames, @steady
        lda #$10000 / SPIN_FRAMES
        add_to nose
        rts
@steady:
        lda nose
        sec
        sbc travel
        sta scratch
        jsr magnitude
        sta slip_angle
        jsr by_speed
        ldy grips,x
        lda input
        bmi :+                  ; B is the top bit
        bit #PAD_LEFT | PAD_RIGHT
        beq @done               ; coasting, the path keeps its direction
        ldy #FREE_GRIP
:       lda effects
        bpl @follow             ; so is ICE
        lda slip_angle
        cmp #15 * DEGREE
        bcc @follow
        ldy #ICE_GRIP
        cmp #34 * DEGREE
        bcc @follow
        lda speed
        cmp #2048
        bcs start_spin
@follow:
        tya
        cmp slip_angle
        bcc :+
        lda slip_angle
:       ldx scratch
        bpl :+
        negate
:       add_to travel
@done:  rts

throttle:
        lda pressed
        and input
        bit #PAD_A
        beq :+
        lda boost_frames
        bne :+
        count_down boosts, :+
        store boost_frames, #256
        stz boost_falling
:       jsr acceleration
        add_to speed
        lda input
        bit #PAD_Y | PAD_X
        beq :+
        lda #.loword(-24)
        add_to speed
:       lda speed
        bpl :+
        stz speed
:       rts

acceleration:                   ; A = this frame's change in speed
        count_down stall_frames, :+
        lda #.loword(-22)
        rts
:       ldy #0
        count_down boost_frames, :+
        iny
:       count_down dash_frames, @engine
        lda #3584
        sec
        sbc speed
        cmp #128
        bcc :+
        lda #128
:       rts
@engine:
        lda effects
        bit #DIRT
        beq @paved
        ldx #768
        tya
        beq :+
        ldx #1536
:       cpx speed
        bcs @towards
        lda #.loword(-32)
        rts
@paved: lda speed
        cmp #2624
        bcc :+
        lda #.loword(-12)       ; what a dash plate gave
        rts
:       dey
        beq boost
        ldx #2304
        lda airborne
        bne @towards
        ldx #TOP_SPEED
        lda message
        bit #$40                ; power down
        beq @towards
        ldx #1792
@towards:                       ; the top speed in X
        lda input
        bpl @coast
        bit #PAD_LEFT | PAD_RIGHT
        beq @pull
        lda slip_angle
        cmp #9 * DEGREE
        bcc @pull
        lda speed
        cmp #1537
        bcc @pull
        cpx speed
        bcc @coast
        lda #.loword(-1)
        rts
@pull:  txa
        sec
        sbc speed
        bcc @coast
        beq :+
        asl                     ; 1, and a 128th of the gap
        xba
        and #$FF
        inc
:       rts
@coast: lda #.loword(-5)
        rts

boost:  lda speed               ; it saws between these two speeds
        cmp #2304 + 1
        bcs :+
        stz boost_falling
:       cmp #2560
        bcc :+
        sta boost_falling
:       lda boost_falling
        beq :+
        lda #.loword(-8)
        rts
:       lda #2560
        sec
        sbc speed
        cmp #64
        bcc :+
        lda #64
:       rts

move:   store safe_x, position_x
        store safe_y, position_y
        lda speed
        beq @blown
        asl
        ldy travel
        jsr slide
        lda input               ; L or R alone slides the car sideways
        and #PAD_L | PAD_R | PAD_LEFT | PAD_RIGHT
        ldx #QUARTER_TURN
        cmp #PAD_R
        beq :+
        ldx #.loword(-QUARTER_TURN)
        cmp #PAD_L
        bne @blown
:       txa
        clc
        adc nose
        tay
        lda #768
        jsr slide
@blown: lda effects             ; wind and magnets push across the segment
        ldx #QUARTER_TURN
        bit #PUSH_RIGHT
        bne :+
        ldx #.loword(-QUARTER_TURN)
        bit #PUSH_LEFT
        beq @wrap
:       txa
        clc
        adc road_angle
        tay
        lda #512
        jsr slide
@wrap:  lda #$E000              ; the world is 8,192 by 4,096
        trb position_x
        lda #$F000
        trb position_y
        rts
