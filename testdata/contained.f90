! bump is called 12 times: 4 times inlined, and 8 times through a pointer. Its symbol does not name its host.
program contained
  procedure(), pointer :: action
  integer :: i
  action => bump
  if (command_argument_count() > 0) action => other
  do i = 1, 4 + command_argument_count()
    call bump()
  end do
  do i = 1, 8
    call action()
  end do
contains
  subroutine bump()
    integer, volatile, save :: total = 0
    total = total + 1
  end subroutine

  subroutine other()
    stop 1
  end subroutine
end program
