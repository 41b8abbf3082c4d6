; Fog, cycling colours, sprites and text. As in F-Zero, the minimap, the boosts and the messages
; stand on the road, and the power bar is above the horizon.

HIDDEN  = $E000                 ; a sprite's place is y << 8 | x
FRONT   = $3000
MAP_X   = 8
MAP_Y   = 152
; Sprites, in order from the front. The first four are small.
DOT     = sprites
BOOST   = sprites + 4
CAR     = sprites + 16
CRAFT   = sprites + 20
NEWS    = sprites + 24
MINIMAP = sprites + 32
SPRITE_BYTES = 48

set_up_effects:
        store $2102, #$0100
        poke $2104, #$00
        poke $2104, #$AA
        poke $2104, #$AA
        poke $2131, #1          ; the fixed colour is added to the ground,
        store $4350, #$3200     ; and HDMA 5 fades it with nearness
        store $4352, #fog
        poke $4354, #0
        rts

fog:    .byte HORIZON_ROW, $E0
        .repeat 10, i
        .byte 2 + i / 2, $E0 + 10 - i
        .endrepeat
        .byte 1, $E0, 0

upload_sprites:
        stz $2102
        lda #0
        ldx #sprites
        upload $0400, SPRITE_BYTES
        rts

cycle_colours:
        poke $2121, #COLOUR_ROAD
        lda course_palette + 2 * COLOUR_ROAD
        ldx flash_frames
        beq :+
        ora #$0018              ; a hit turns the road red
:       latch $2122
        poke $2121, #COLOUR_DASH
        lda frame_count
        and #8
        lsr
        lsr
        tax
        eor #2
        tay
        lda course_palette + 2 * COLOUR_DASH - 2,x
        latch $2122
        lda course_palette + 2 * COLOUR_STRIP,x
        latch $2122
        lda course_palette + 2 * COLOUR_STRIP,y
        latch $2122
        rts

.macro sprite slot, place, first_tile
        store slot, place
        store slot + 2, #FRONT | (first_tile)
.endmacro

place_sprites:
        .repeat 4, i
        sprite MINIMAP + 4 * i, #(MAP_Y + i / 2 * 32) << 8 | (MAP_X + i .mod 2 * 32), $C0 + 4 * i
        .endrepeat
        lda position_y          ; a dot of the map is 64 units
        asl
        asl
        and #$3F00
        sta scratch
        lda position_x
        asl
        asl
        xba
        and #$3F
        ora scratch
        clc
        adc #(MAP_Y - 4) << 8 | (MAP_X - 4)
        sta DOT
        store DOT + 2, #FRONT | $8C
        .repeat 3, i
        sprite BOOST + 4 * i, #208 << 8 | (216 + 10 * i), $8D
        lda boosts
        cmp #i + 1
        bcs :+
        store BOOST + 4 * i, #HIDDEN
:
        .endrepeat

        lda height
        and #$FF00
        negate
        clc
        adc #(CAR_ROW - 20) << 8 | (128 - 16)
        sta CAR
        ldx #FRONT
        lda stage
        beq :+
        ldx #FRONT | 4
        asl
        bcs :+
        ldx #FRONT | 8
:       lda ending
        cmp #WRECKED
        bne :+
        ldx #FRONT | 12
:       txa
        ldy flash_frames
        beq :+
        ora #$0200              ; the pale palette
:       sta CAR + 2

        sprite CRAFT, #(CAR_ROW - 56) << 8 | (128 - 16), $88
        lda pit_phase
        ora carried
        bne :+
        store CRAFT, #HIDDEN

:       store NEWS, #HIDDEN
        sta NEWS + 4
        lda message
        beq @done
        ldx #FRONT | $40
        bit #$80
        bne :+
        ldx #FRONT | $48
        bit #$40
        bne :+
        ldx #FRONT | $80
:       txa
        sta NEWS + 2
        ora #4
        sta NEWS + 6
        store NEWS, #72 << 8 | 96
        store NEWS + 4, #72 << 8 | 128
@done:  rts

write_text:
        clear text, text + 192
        lda scene               ; with race_step as its high byte
        cmp #$0102
        beq @course
        and #$FF
        cmp #1
        beq @selection
        bcs write_race
        print logo, 1, 8
        lda practice
        asl
        tax
        bra @choice
@selection:
        peek race_step
        inc
        asl
        cmp #2 * 5
        bne :+
        lda cursor
        clc
        adc #2 * 7
:       tax
@choice:
        lda choices,x
        tax
        ldy #3 * 32 + 10
        jmp copy_string
@course:
        print course_name, 3, 9
        rts

write_race:
        write_panel
        ldx #wrecked
        lda ending
        cmp #WRECKED
        beq @say
        say_if ending, finish
        say_if timer, ready
        ldx #pause
        lda paused
        beq copy_done
@say:   ldy #3 * 32 + 12
.include "shared/text.s"         ; runs on into copy_string

choices: .addr grand_prix, practise, pick_machine, sure, 0, 0, league, rival_1, rival_2, no_rival

logo:           .asciiz "HOTLAP RACER PRO"
grand_prix:     .asciiz "> GRAND PRIX"
practise:       .asciiz "> PRACTICE"
pick_machine:   .asciiz "YOUR MACHINE"
sure:           .asciiz "ARE YOU SURE"
league:         .asciiz "LEAGUE/CLASS"
rival_1:        .asciiz "> RIVAL 1"
rival_2:        .asciiz "> RIVAL 2"
no_rival:       .asciiz "> NO RIVAL"
panel:          .byte "----------  LAP 1/5    0'00", '"', "00", 0
pause:          .asciiz " PAUSE"
ready:          .asciiz " READY"
finish:         .asciiz " FINISH"
wrecked:        .asciiz "WRECKED"
