; The picture: sky and text in Mode 1 above the horizon, the ground in Mode 7 below.

HORIZON_ROW = 48
CAR_ROW     = 192
VRAM_WORDS  = $1801             ; DMA targets
VRAM_LOW    = $1800
VRAM_HIGH   = $1900
PALETTE     = $2200

.macro to_pixels
        .repeat PIXEL_SHIFT
        lsr
        .endrepeat
.endmacro

.macro write_panel               ; the power bar, the lap and the clock
        print panel, 1, 1
        ldy #32 + 1
        lda power
        bmi @lap
:       pha
        poke {text,y}, #'#'
        iny
        pla
        sec
        sbc #205
        bcs :-
@lap:   lda laps_done
        cmp #LAPS
        bcs :+
        inc
:       ldy #32 + 17
        jsr digit
        ldy #32 + 24
        lda clock
        jsr digit
        lda clock + 1
        jsr two_digits
        lda clock + 2
        jsr two_digits
.endmacro

set_up_screen:
        sep #$20
        store $2100, #$80
        ldx #$2133 - $2101      ; the console leaves these undefined
:       stz $2101,x
        stz $2101,x
        dex
        bpl :-
        ldx #0
:       ldy registers,x
        beq :+
        store {0,y}, {registers + 2,x}
        inx
        inx
        inx
        bra :-
:       ldx #0
        stx $2102
        lda #$E0                ; park all 128 sprites below the screen
:       sta $2104
        inx
        cpx #512
        bne :-
        store $2104, #2         ; only the car is large
        ldx #31
:       stz $2104
        dex
        bne :-
        rep #$20
        store $2116, #$4000
        lda #0
        ldx #shared_vram
        upload VRAM_WORDS, SHARED_VRAM_BYTES
        lda #0
        ldx #car_palettes
        upload PALETTE, 64
        rts

.macro setting register, value
        .word register
        .byte value
.endmacro

registers:
        setting $2101, $22      ; sprites of 8 and 32 pixels, tiles at $4000
        setting $2108, $54      ; BG2 is the sky: map at $5400,
        setting $210B, $60      ; tiles at $6000
        setting $2109, $58      ; BG3 is the text: map at $5800,
        setting $210C, $05      ; tiles at $5000
        setting $2110, $FF      ; scanline 0 is never shown, so scroll both down by one
        setting $2110, $FF
        setting $2112, $FF
        setting $2112, $FF
        setting $2115, $80
        setting $211A, $C0      ; tile 0 fills the plane outside the map
        setting $2121, $80      ; the sprites' palettes load first
        setting $4311, $05      ; HDMA 1 switches the mode at the horizon,
        setting $4310, 0
        setting $4312, <modes
        setting $4313, >modes
        setting $4314, 0
        setting $4321, $2C      ; 2 the layers,
        setting $4320, 0
        setting $4322, <layers
        setting $4323, >layers
        setting $4324, 0
        setting $4331, $1B      ; 3 and 4 the two rows of the Mode 7 matrix
        setting $4330, 3
        setting $4341, $1D
        setting $4340, 3
        .word 0
modes:  .byte HORIZON_ROW, $09, 1, $07, 0
layers: .byte HORIZON_ROW, $06, 1, $11, 0

upload_course:                  ; takes over a frame, so the screen goes dark meanwhile
        poke $4200, #0
        poke $420C, #0
        poke $2100, #$80
        poke $2121, #0
        lda #0
        ldx #course_palette
        upload PALETTE, PALETTE_BYTES
        poke $2115, #0
        stz $2116
        lda pointer + 2
        ldx #$8000
        upload VRAM_LOW, $4000
        poke $2115, #$80
        stz $2116
        lda pointer + 2
        ldx #$C000
        upload VRAM_HIGH, $4000
        store $2116, #$6000
        peek course
        asl
        tay
        ldx skies,y
        lda #SKY_BANK
        upload VRAM_WORDS, $1800
        lda $4210               ; forget any blank that passed
        poke $4200, #$81
        wai
        poke $420C, #HDMA_CHANNELS
        poke $2100, #$0F
        rts

skies:  .repeat COURSES, i
        .addr $8000 + (i .mod SKIES) * $1800
        .endrepeat

upload_text:
        poke $2115, #0
        store $2116, #$5800
        lda #0
        ldx #text
        upload VRAM_LOW, 192
        rts

aim_camera:
        lda position_x
        to_pixels
        pha
        latch $211F
        pla
        sec
        sbc #128
        latch $210D
        lda position_y
        to_pixels
        pha
        latch $2120
        pla
        sec
        sbc #CAR_ROW + 1
        latch $210E
        peek heading + 1        ; the sky passes three times a turn
        asl
        asl
        latch $210F
        peek heading + 1
        pha
        ldx #$30
        jsr choose_perspective
        pla                     ; the matrix's second row is the first, a quarter turn earlier
        sec
        sbc #48
        bcs :+
        adc #192
:       ldx #$40
choose_perspective:             ; points the HDMA channel at $4300 + X to the table of heading A
        pha
        xba
        asl
        asl
        ora #$8000
        sta $4302,x
        pla
        .repeat 5
        lsr
        .endrepeat
        inc
        sta $4304,x
        rts
