; What the ground does to the car.

SIDE_MAGNET = $0004             ; the bits of `effects`
DOWN_MAGNET = $0008
DASH        = $0010
MINE        = $0020
JUMP        = $0040
DIRT        = $0080
PIT         = $1000
PUSH_RIGHT  = $2000
PUSH_LEFT   = $4000
ICE         = $8000

PIT_WAIT_FRAMES = 35
JUMP_CLIMB      = $0300
HARD_LANDING    = $0200

read_ground:                    ; the tile and the pixel under the car; A = the tile's effects
        lda position_y
        and #$0FE0
        asl
        asl
        sta tile_index
        lda position_x
        and #$0FE0
        .repeat 5
        lsr
        .endrepeat
        ora tile_index
        sta tile_index
        tax
        peek {f:tile_map,x}
        sta tile
        xba                     ; its pixel, from the tiles at $C000
        lsr
        lsr
        sta pointer
        lda position_y
        and #$1C
        asl
        tsb pointer
        lda position_x
        and #$1C
        lsr
        lsr
        ora #$C000
        tsb pointer
        peek [pointer]
        sta colour
        lda tile
        cmp #EDGE_TILES
        bcc :+
        lda #TILE_ROAD
:       asl
        tax
        lda surfaces,x
        rts

meet_ground:
        count_down flash_frames, :+
:       count_down wall_frames, :+
:       stz edge_contact
        stz effects
        jsr read_ground
        ldx airborne
        beq :+
        jmp fly
:       sta effects
        lda colour
        cmp #COLOUR_WALL
        bcc :+
        jmp hit_wall
:       lda tile
        cmp #TILE_GAP
        bne :+
        jmp wreck
:       cmp #TILE_ROAD
        bne :+
        stz on_branch
:       cmp #TILE_BRANCH
        bne :+
        store on_branch, #$80
:       jsr repair
        lda colour
        cmp #COLOUR_STRIP
        bcs scrape
        lda effects
        bit #SIDE_MAGNET | DOWN_MAGNET
        bne drain
        bit #JUMP
        bne take_off
        bit #DASH
        bne dash
        bit #MINE
        beq :+
        jmp hit_mine
:       rts

scrape: store edge_contact, #$10
        lda speed
        cmp #1024 + 16
        bcc drain
        sbc #16
        sta speed
drain:  lda frame_count
        lsr
        lda #5
        bcs damage
        rts

damage:                         ; of A. Power below zero is no death, but the next damage is.
        ldx power
        bmi wreck
        negate
        add_to power
        store flash_frames, #4
        rts
wreck:  lda #WRECKED
        jmp end_race

take_off:
        lda speed
        sec
        sbc #128
        bcs :+
        lda #0
:       sta speed
        lda #JUMP_CLIMB
hop:    sta climb
        sta airborne
        stz height
        rts

dash:   lda nose
        sec
        sbc road_angle
        jsr magnitude
        cmp #45 * DEGREE
        bcs :+
        store travel, road_angle
        store dash_frames, #24
:       rts

repair: lda effects
        bit #PIT
        bne :+
        stz pit_phase
        rts
:       lda pit_phase
        cmp #PIT_WAIT_FRAMES
        bcs :+
        inc pit_phase
        rts
:       lda power
        bpl :+
        lda #.loword(-4)
:       clc
        adc #4
        cmp #FULL_POWER
        bcc :+
        lda #FULL_POWER
:       sta power
        rts

hit_mine:
        ldx tile_index
        stx $2116
        poke $2115, #0
        poke $2118, #TILE_CRATER
        poke {f:tile_map,x}, #TILE_CRATER
        store speed, #2048
        lda #37 * DEGREE
        ldx dice
        bpl :+
        negate
:       add_to travel
        jsr start_spin
        lda #$0080
        jsr hop
        lda #200
        jmp damage

fly:                            ; A = the effects of the tile below
        ldx #$100
        bit #DOWN_MAGNET
        bne @fall
        ldx #$40
        lda input
        bit #PAD_UP
        bne @fall
        ldx #$20
        bit #PAD_DOWN
        bne @fall
        ldx #$28
@fall:  txa
        negate
        add_to climb
        add_to height
        bmi land
        rts

land:   stz height
        stz airborne
        lda colour
        cmp #COLOUR_WALL
        bcs @lost
        lda tile
        cmp #TILE_GAP
        beq @lost
        cmp #TILE_FORBIDDEN
        bne :+
        jmp set_back
:       lda input
        bit #PAD_DOWN
        bne @done
        lda climb
        negate
        cmp #HARD_LANDING
        bcc @done
        lda speed
        sbc #256
        bcs :+
        lda #0
:       sta speed
        lda #JUMP_CLIMB / 3
        jmp hop
@done:  rts
@lost:  jmp wreck

hit_wall:                       ; the low four bits of an edge tile point back to the road
        store edge_contact, #$80
        store position_x, safe_x
        store position_y, safe_y
        stz dash_frames
        lda tile
        xba
        .repeat 4
        asl
        .endrepeat
        sta inward
        tay
        lda #6 * 512
        jsr slide
        lda speed               ; a hit costs an eighth of the speed, and a deep one half
        lsr
        tay
        lda travel
        sec
        sbc inward
        jsr magnitude
        cmp #135 * DEGREE
        bcc @glancing
        cpy #2048 / 2
        bcc @rebound
        jsr start_spin
        bra @rebound
@glancing:
        tya
        lsr
        lsr
        negate
        clc
        adc speed
        tay
@rebound:                       ; along the road, and a little away from the wall
        sty speed
        lda road_angle
        ldx going_back
        beq :+
        eor #HALF_TURN
:       sta travel
        lda inward
        sec
        sbc travel
        asl
        lda #20 * DEGREE
        bcc :+
        negate
:       add_to travel
        lda stunned_frames
        bne :+
        store stunned_frames, #4
:       lda wall_frames
        bne :+
        store wall_frames, #9
        lda #90
        jmp damage
:       rts
