import { Controller, Get, Redirect } from '@nestjs/common';

@Controller()
export class HomeController {
  /** The shop is only an API, so a browser is sent to its one page. */
  @Get()
  @Redirect('/breakers')
  home(): void {}
}
