; The menus. A screen's variables change at once, and it takes no buttons until its wait is over.
; A button that is not documented for a screen of F-Zero does nothing there.

DEMO_AFTER_FRAMES = 1400
DEMO_FRAMES       = 900
NO_RIVAL          = 4

.macro go_to screen, wait               ; screen = race_step << 8 | scene
        store scene, #screen
        store menu_wait, #wait
.endmacro

menu_buttons:                   ; A = those just pressed, or none during a wait
        count_down menu_wait, @ready
        lda #0
        rts
@ready: lda pressed
        rts

show_title:
        clear in_race, nose
        stz idle_frames
        go_to $0000, 190
        jmp load_course

results:
        lda pressed
        bit #PAD_START
        bne show_title
        rts

title:  inc idle_frames
        lda idle_frames
        cmp #DEMO_AFTER_FRAMES
        bcs @demo
        lda menu_wait
        bne :+
        poke race_step, #1
:       jsr menu_buttons
        beq @done
        stz idle_frames
        bit #PAD_START
        bne @start
        bit #PAD_UP | PAD_DOWN
        beq @done
        and #PAD_DOWN
        xba
        lsr
        lsr
        sta practice
@done:  rts
@start: go_to $0101, 180
        rts
@demo:  poke demo, #1
        poke in_race, #1
        go_to $0302, DEMO_FRAMES
        rts

play_demo:                      ; steers along the road, until Start or its time is up
        dec menu_wait
        beq @over
        lda pressed
        bit #PAD_START
        bne @over
        ldx #PAD_B | PAD_RIGHT
        lda road_angle
        sec
        sbc nose
        bpl :+
        ldx #PAD_B | PAD_LEFT
:       stx input
        jmp drive
@over:  jmp show_title

selection:
        peek race_step
        asl
        tax
        jsr menu_buttons
        jmp (screens - 2,x)

screens: .addr choose_machine, confirm_machine, 0, choose_rival, choose_league

choose_machine:
        bit #PAD_START
        bne @chosen
        bit #PAD_DOWN
        beq @done
        peek machine
        tax
        poke machine, {next_machine,x}
        store menu_wait, #30
@done:  rts
@chosen:
        go_to $0201, 100
        rts

next_machine: .byte 2, 3, 1, 0

confirm_machine:
        bit #PAD_START | PAD_B
        beq @done
        go_to $0401, 50
        lda practice
        bne @done
        poke race_step, #5
@done:  rts

choose_rival:                   ; the cursor is 0, 2 or NO_RIVAL. Only Select wraps it.
        ldx cursor
        bit #PAD_START
        bne @chosen
        bit #PAD_UP
        bne @up
        bit #PAD_DOWN | PAD_SELECT
        beq @done
        cpx #NO_RIVAL
        bcc @down
        bit #PAD_SELECT
        beq @done
        ldx #.loword(-2)
@down:  inx
        inx
        bra @moved
@up:    dex
        dex
        bmi @done
@moved: stx cursor
        store menu_wait, #30
@done:  rts
@chosen:
        go_to $0102, 85
        poke race_phase, #1
note_rival:
        lda cursor
        lsr
        cmp #NO_RIVAL / 2
        bne :+
        lda #$FF
:       sep #$20
        sta rival
        rep #$20
        rts

choose_league:                  ; Grand Prix confirms a league and a class, and races the first course
        bit #PAD_START | PAD_B
        beq :+
        store menu_wait, #50
        inc race_phase
        lda race_phase
        cmp #2
        beq start_countdown
:       rts

choose_course:
        jsr menu_buttons
        bit #PAD_START
        bne start_countdown
        bit #PAD_SELECT
        bne :+
        rts
:       peek course
        inc
        cmp #COURSES
        bcc :+
        lda #0
:       sep #$20
        sta course
        rep #$20
        store menu_wait, #180
        jsr load_course
        bra note_rival

start_countdown:
        store scene, #$0202
        poke race_phase, #0
        poke in_race, #1
        store timer, #COUNTDOWN_FRAMES
        stz spilt_frames
        rts
